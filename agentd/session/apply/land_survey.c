#include "agentd/session/apply/land_survey.h"

#include "agentd/session/apply/ref_edit.h"
#include "agentd/session/apply/wording.h"
#include "agentd/session/workspace/repository.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

#define in_the_way(error, ...) error_mark(error_record(error, __VA_ARGS__), ERROR_IN_THE_WAY)

static const char *or_null(const char *id)
{
    return id[0] != '\0' ? id : NULL;
}

static const struct land_move *find_move(const struct land_repository *repository, const char *name)
{
    for (size_t index = 0; index < repository->move_count; index++) {
        if (text_equal(repository->moves[index].name, name)) {
            return &repository->moves[index];
        }
    }
    return NULL;
}

static bool moves_branch(const struct land_move *move)
{
    return (text_starts_with(move->name, "refs/heads/") || text_equal(move->name, "HEAD")) &&
           !text_equal(move->before, move->after);
}

static int refuse_filtered(const struct land_site *site, const struct git *git, const char *option,
                           const struct buffer *paths, struct error *error)
{
    AUTO_STRINGS struct strings answers = {0};
    if (git_run_for_list(git, GIT_ARGUMENTS("check-attr", "-z", "--stdin", "filter", option), paths,
                         '\0', &answers, error) < 0) {
        return -1;
    }
    /* Each answer is a path, the attribute and its value. */
    for (size_t index = 0; index + 2 < answers.count; index += 3) {
        AUTO_FREE char *filter = xasprintf("filter.%s", answers.items[index + 2]);
        if (strings_contain(&site->worktree->real.filters, filter)) {
            AUTO_FREE char *path = text_safe(answers.items[index]);
            return in_the_way(error, "%s has not been through your %s", path, filter);
        }
    }
    return 0;
}

/*
 * The session's files never passed through the developer's filters, and one may be what encrypts
 * them. The attributes of the working files count, and so do those of the new tip.
 */
static int check_filters(const struct work *work, const struct land_site *site,
                         const struct land_move *move, struct error *error)
{
    const char *from = or_null(move->before) != NULL ? move->before : or_null(site->head);
    AUTO_GIT struct git git = {0};
    AUTO_GIT struct git own = {0};
    AUTO_FREE char *objects = path_join(site->repository->quarantine, "objects");
    AUTO_FREE char *real_objects = path_join(site->worktree->real.common_directory, "objects");
    AUTO_FREE char *index = path_join(work->directory, "files-index");
    AUTO_BUFFER struct buffer paths = {0};
    git_init_real(&git, site->directory);
    git_borrow_objects(&git, objects);
    git_init_private(&own, site->repository->quarantine, site->directory);
    git_borrow_objects(&own, real_objects);
    git_set_variable(&own, "GIT_INDEX_FILE", index);
    git_set_setting(&own, "core.sparseCheckout", "false");
    return git_run(&git,
                   GIT_ARGUMENTS("diff-tree", "-r", "-z", "--name-only",
                                 from != NULL ? from : tree_empty(move->after), move->after),
                   NULL, &paths, error) < 0 ||
                   refuse_filtered(site, &git, NULL, &paths, error) < 0 ||
                   git_run(&own, GIT_ARGUMENTS("read-tree", move->after), NULL, NULL, error) < 0
               ? -1
               : refuse_filtered(site, &own, "--cached", &paths, error);
}

static int plan_moves(const struct work *work, struct land_site *site, struct error *error)
{
    const struct land_repository *repository = site->repository;
    for (size_t index = 0; index < repository->move_count; index++) {
        const struct land_move *move = &repository->moves[index];
        cJSON *item = json_push(site->worktree->moves, json_object());
        json_set_bytes(item, "name", move->name);
        json_set_string(item, "before", move->before);
        json_set_string(item, "after", move->after);
        if (site->worktree->real.filters.count > 0 && moves_branch(move) &&
            move->after[0] != '\0' && check_filters(work, site, move, error) < 0) {
            return -1;
        }
    }
    return ref_edit_check(&site->worktree->real, site->worktree->moves, error);
}

/* Sets `*found` if the site's HEAD will have another commit. */
static int find_head_move(const struct work *work, struct land_site *site, const char *branch,
                          const struct land_move **found, struct error *error)
{
    const struct real_git *real = &site->worktree->real;
    const char *concluded = site->is_own ? or_null(site->repository->concludes) : NULL;
    int64_t changed_ms = 0;
    const char *operation = real_git_operation(real, &changed_ms);
    AUTO_FREE char *rebased = real_git_rebased_branch(real);
    const char *name = rebased != NULL ? rebased : branch;
    const struct land_move *move =
        find_move(site->repository, name == NULL && site->is_own ? "HEAD" : name);
    if (concluded != NULL) {
        if (operation == NULL || move == NULL || !text_equal(site->head, concluded) ||
            changed_ms > work->record->created_ms) {
            return in_the_way(error, "you have since gone on with the merge or rebase yourself");
        }
        site->worktree->concludes = true;
    } else if (move == NULL || !moves_branch(move)) {
        return 0;
    } else if (operation != NULL) {
        return in_the_way(error, "you are in the middle of a merge, rebase or cherry-pick");
    }
    if (move->after[0] == '\0') {
        return in_the_way(error, "%s is checked out", move->name);
    }
    *found = move;
    return 0;
}

static int plan_checkout(const struct work *work, struct land_site *site,
                         const struct land_move *move, struct error *error)
{
    const struct land_repository *repository = site->repository;
    struct checkout_request request = {
        .work = work,
        .quarantine = repository->quarantine,
        .directory = site->directory,
        .real = site->worktree != NULL ? &site->worktree->real : NULL,
        .tip_before = move != NULL ? or_null(site->head) : NULL,
        .tip_after = move != NULL ? move->after : NULL,
        .files_before = site->is_own ? or_null(repository->files_before) : NULL,
        .files_after = site->is_own ? or_null(repository->files_after) : NULL,
        .staged = site->is_own ? or_null(repository->staged) : NULL,
        .concludes = site->worktree != NULL && site->worktree->concludes,
    };
    if (move == NULL && request.files_after == NULL) {
        return 0;
    }
    if (checkout_plan(&request, &site->checkout, error) < 0) {
        return -1;
    }
    if (site->checkout.conflicts.count > 0) {
        AUTO_FREE char *names = wording_name_some(&site->checkout.conflicts);
        return in_the_way(error, "your uncommitted %s would be overwritten", names);
    }
    if (site->worktree != NULL) {
        json_release(&site->worktree->index_edits);
        site->worktree->index_edits = STEAL(site->checkout.index_edits);
    }
    return 0;
}

static int plan_site(const struct work *work, struct land_survey *survey, struct land_site *site,
                     struct error *error)
{
    const struct land_move *move = NULL;
    AUTO_FREE char *branch = NULL;
    if (work->record->git &&
        (journal_add_worktree(&survey->journal, site->directory, &site->worktree, error) < 0 ||
         repository_read_head(&site->worktree->real.git, site->head, &branch, error) < 0 ||
         (site->is_own && plan_moves(work, site, error) < 0) ||
         find_head_move(work, site, branch, &move, error) < 0)) {
        return -1;
    }
    if (plan_checkout(work, site, move, error) < 0) {
        return -1;
    }
    struct edits *edits = site->is_own ? &survey->edits : &site->edits;
    if (site->worktree != NULL) {
        text_replace(&edits->git_directory, site->worktree->real.git_directory);
    }
    checkout_add_edits(&site->checkout, site->is_own ? site->repository->prefix : "", site->source,
                       edits);
    return overwrite_check(&site->edits, error);
}

/* `other` is the directory of another worktree, or NULL. */
static int add_site(const struct work *work, struct land_survey *survey,
                    const struct land_repository *repository, const char *other,
                    struct error *error)
{
    const char *root = work->record->root;
    struct land_site *site = xmalloc(sizeof(*site));
    *ARRAY_PUSH(survey->sites, survey->count) = site;
    site->repository = repository;
    site->is_own = other == NULL;
    site->directory = other != NULL ? xstrdup(other) : path_absolute(repository->prefix, root);
    site->source = xasprintf("%s/arriving/%zu", work->directory, survey->count);
    site->edits.top = xstrdup(site->directory);
    if (site->is_own && !walk_reaches_directory(root, repository->prefix)) {
        return in_the_way(error, "%s is no longer a directory", site->directory);
    }
    if (plan_site(work, survey, site, error) < 0) {
        return text_equal(site->directory, root) ? -1 : error_wrap(error, "in %s", site->directory);
    }
    return 0;
}

static int add_repository(const struct work *work, struct land_survey *survey,
                          const struct land_repository *repository, struct error *error)
{
    AUTO_STRINGS struct strings others = {0};
    bool any_branch = false;
    for (size_t index = 0; index < repository->move_count; index++) {
        any_branch = any_branch || moves_branch(&repository->moves[index]);
    }
    if (add_site(work, survey, repository, NULL, error) < 0 ||
        (any_branch && real_git_list_others(&survey->sites[survey->count - 1]->worktree->real,
                                            &others, error) < 0)) {
        return -1;
    }
    for (size_t index = 0; index < others.count; index++) {
        if (add_site(work, survey, repository, others.items[index], error) < 0) {
            return -1;
        }
    }
    return 0;
}

int land_survey(const struct work *work, const struct land_plan *plan, struct land_survey *survey,
                struct error *error)
{
    survey->journal.session = xstrdup(work->record->session);
    survey->journal.root = xstrdup(work->record->root);
    survey->edits.top = xstrdup(work->record->root);
    /* The project's own repository comes last, so that its refs decide whether the work landed. */
    for (int own = 0; own <= 1; own++) {
        for (size_t index = 0; index < plan->count; index++) {
            const struct land_repository *repository = plan->repositories[index];
            if ((repository->prefix[0] == '\0') == own &&
                add_repository(work, survey, repository, error) < 0) {
                return -1;
            }
        }
    }
    for (size_t index = 0; plan->included != NULL && index < plan->included->count; index++) {
        edits_add(&survey->edits, plan->included->items[index]);
    }
    return overwrite_check(&survey->edits, error);
}

void land_survey_finish(struct land_survey *survey)
{
    for (size_t index = 0; index < survey->count; index++) {
        struct land_site *site = survey->sites[index];
        checkout_finish(&site->checkout);
        edits_finish(&site->edits);
        free(site->directory);
        free(site->source);
        free(site);
    }
    free(survey->sites);
    edits_finish(&survey->edits);
    journal_finish(&survey->journal);
}
