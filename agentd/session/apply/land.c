#include "agentd/session/apply/land.h"

#include "agentd/session/apply/land_survey.h"
#include "agentd/session/apply/lfs.h"
#include "agentd/session/apply/lock_files.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

enum { LOCK_POLL_MS = 20, POLLS_BEFORE_TELLING = 100 };

struct land_repository *land_plan_repository(struct land_plan *plan, const char *prefix,
                                             const char *quarantine)
{
    for (size_t index = 0; index < plan->count; index++) {
        if (text_equal(plan->repositories[index]->prefix, prefix)) {
            return plan->repositories[index];
        }
    }
    struct land_repository *repository = xmalloc(sizeof(*repository));
    repository->prefix = xstrdup(prefix);
    repository->quarantine = xstrdup(quarantine);
    *ARRAY_PUSH(plan->repositories, plan->count) = repository;
    return repository;
}

void land_add_move(struct land_repository *repository, const char *name, const char *before,
                   const char *after)
{
    struct land_move *move = ARRAY_PUSH(repository->moves, repository->move_count);
    move->name = xstrdup(name);
    text_copy(move->before, sizeof(move->before), before);
    text_copy(move->after, sizeof(move->after), after);
}

void land_plan_finish(struct land_plan *plan)
{
    for (size_t index = 0; index < plan->count; index++) {
        struct land_repository *repository = plan->repositories[index];
        for (size_t move = 0; move < repository->move_count; move++) {
            free(repository->moves[move].name);
        }
        free(repository->moves);
        free(repository->prefix);
        free(repository->quarantine);
        free(repository);
    }
    free(plan->repositories);
    *plan = (struct land_plan){0};
}

int land_check(const struct work *work, const struct land_plan *plan, struct error *error)
{
    AUTO_LAND_SURVEY struct land_survey survey = {0};
    return land_survey(work, plan, &survey, error);
}

static void tell(struct client_link *clients, const struct strings *notes)
{
    for (size_t index = 0; index < notes->count; index++) {
        client_link_note(clients, NOTE_WARNING, "%s", notes->items[index]);
    }
}

int land_lock(const struct work *work, struct client_link *clients, struct error *error)
{
    AUTO_FREE char *name = NULL;
    if (journal_name(work->record->root, &name, error) < 0) {
        return -1;
    }
    for (unsigned polls = 0; !client_link_is_cancelled(clients); polls++) {
        AUTO_STRINGS struct strings notes = {0};
        int lock = journal_lock(name, &notes, error);
        tell(clients, &notes);
        if (lock >= 0 || error->number != EWOULDBLOCK) {
            return lock;
        }
        error_clear(error);
        if (polls == POLLS_BEFORE_TELLING) {
            client_link_note(clients, NOTE_PLAIN, "waiting for another apply to this repository");
        }
        poll(NULL, 0, LOCK_POLL_MS);
    }
    error_set(error, "interrupted, and nothing was changed");
    return error_mark(error, ERROR_CANCELLED);
}

static bool integrates(const struct land_plan *plan)
{
    bool found = plan->included != NULL && plan->included->count > 0;
    for (size_t index = 0; index < plan->count; index++) {
        const struct land_repository *repository = plan->repositories[index];
        found = found || repository->files_after[0] != '\0';
        for (size_t move = 0; move < repository->move_count; move++) {
            found = found || !text_starts_with(repository->moves[move].name, "refs/chock/");
        }
    }
    return found;
}

static int await_locks(const struct land_site *site, struct error *error)
{
    const struct real_git *real = &site->worktree->real;
    if (site->checkout.request.tip_after != NULL &&
        (real_git_await(real, "index", error) < 0 || real_git_await(real, "HEAD", error) < 0)) {
        return -1;
    }
    for (size_t index = 0; site->is_own && index < site->repository->move_count; index++) {
        if (real_git_await(real, site->repository->moves[index].name, error) < 0) {
            return -1;
        }
    }
    return 0;
}

/* The new tips, and the versions that were merged for an index. */
static void list_wanted(const struct land_site *site, struct buffer *wanted)
{
    for (size_t index = 0; site->is_own && index < site->repository->move_count; index++) {
        const struct land_move *move = &site->repository->moves[index];
        if (move->after[0] != '\0') {
            buffer_printf(wanted, "%s\n", move->after);
        }
        if (move->before[0] != '\0') {
            buffer_printf(wanted, "^%s\n", move->before);
        }
    }
    git_append_list(wanted, "", &site->checkout.merged, '\n');
}

/* No ref reaches the objects yet, so nobody can tell that they are there. */
static int copy_objects(const struct work *work, const struct land_site *site, struct error *error)
{
    const struct real_git *real = &site->worktree->real;
    AUTO_GIT struct git both = {0};
    AUTO_FREE char *objects = path_join(site->repository->quarantine, "objects");
    AUTO_FREE char *pack = path_join(work->directory, "landing.pack");
    AUTO_BUFFER struct buffer wanted = {0};
    list_wanted(site, &wanted);
    if (lfs_copy(site->repository->quarantine, real, error) < 0) {
        return -1;
    }
    if (wanted.length == 0) {
        return 0;
    }
    if (site->head[0] != '\0') {
        buffer_printf(&wanted, "^%s\n", site->head);
    }
    git_init_real(&both, site->directory);
    git_borrow_objects(&both, objects);
    return tree_remove(pack, error) < 0 ||
                   git_run(&real->git,
                           GIT_ARGUMENTS("for-each-ref", "--format=^%(objectname)", "refs/heads",
                                         "refs/remotes"),
                           NULL, &wanted, error) < 0 ||
                   git_run_to_file(&both,
                                   GIT_ARGUMENTS("pack-objects", "-q", "--revs", "--stdout",
                                                 "--no-use-bitmap-index"),
                                   &wanted, pack, error) < 0
               ? -1
               : git_run_from_file(&real->git,
                                   GIT_ARGUMENTS("index-pack", "--stdin", "--fsck-objects"), pack,
                                   error);
}

static int prepare(const struct work *work, struct land_survey *survey, struct error *error)
{
    struct swap *swap = &survey->journal.swap;
    for (size_t index = 0; index < survey->count; index++) {
        if (work->record->git && await_locks(survey->sites[index], error) < 0) {
            return -1;
        }
    }
    for (size_t index = 0; index < survey->count; index++) {
        const struct land_site *site = survey->sites[index];
        const struct baseline *baseline =
            baselines_find(&work->baselines, site->repository->prefix);
        AUTO_FREE char *directory =
            path_join(site->source, site->is_own ? site->repository->prefix : "");
        if ((work->record->git && copy_objects(work, site, error) < 0) ||
            tree_remove(site->source, error) < 0 ||
            checkout_write(&site->checkout, directory, error) < 0 ||
            (baseline != NULL && lfs_refuse_hidden(baseline, site->repository->quarantine,
                                                   &site->worktree->real, directory, error) < 0) ||
            swap_plan(swap, &site->edits, error) < 0) {
            return -1;
        }
    }
    return swap_plan(swap, &survey->edits, error);
}

int land_apply(const struct land_permits *permits, const struct work *work,
               const struct land_plan *plan, struct error *error)
{
    AUTO_LAND_SURVEY struct land_survey survey = {0};
    AUTO_STRINGS struct strings notes = {0};
    if (permit_require(permits->apply, ACTION_APPLY, plan->approved, error) < 0 ||
        (work->record->git && integrates(plan) &&
         permit_require(permits->integrate, ACTION_INTEGRATE, plan->approved, error) < 0)) {
        return -1;
    }
    int result = land_survey(work, plan, &survey, error) < 0 || prepare(work, &survey, error) < 0
                     ? -1
                     : journal_run(&survey.journal, permits->lock, &notes, error);
    tell(permits->clients, &notes);
    AUTO_FREE char *advice = result == 0 ? lock_files_advise(&survey.edits) : NULL;
    if (advice != NULL) {
        client_link_note(permits->clients, NOTE_PLAIN, "%s", advice);
    }
    return result < 0 && error->kind != ERROR_HALF_DONE && error->kind != ERROR_MOVED
               ? error_wrap(error, "nothing was applied")
               : result;
}
