#include "agentd/session/apply/land.h"

#include "agentd/session/apply/lfs.h"
#include "agentd/session/apply/overwrite_check.h"
#include "agentd/session/workspace/repository.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <string.h>

static int find_git_directory(const struct git *real, const char *option, char **directory,
                              struct error *error)
{
    AUTO_BUFFER struct buffer line = {0};
    if (git_run(real, GIT_ARGUMENTS("rev-parse", "--path-format=absolute", option), NULL, &line,
                error) < 0) {
        return -1;
    }
    buffer_truncate(&line, line.length > 0 ? line.length - 1 : 0);
    *directory = buffer_steal(&line);
    return 0;
}

/* Adds "filter.NAME" for each filter that the developer has, git-lfs aside. */
static int list_filters(const struct git *real, struct strings *filters, struct error *error)
{
    AUTO_STRINGS struct strings keys = {0};
    if (git_run_for_list(real, GIT_ARGUMENTS("config", "-z", "--list", "--name-only"), NULL, '\0',
                         &keys, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < keys.count; index++) {
        char *key = keys.items[index];
        if (text_starts_with(key, "filter.")) {
            *strrchr(key, '.') = '\0';
            if (!text_equal(key, "filter") && !text_equal(key, "filter.lfs")) {
                strings_add_unique(filters, key);
            }
        }
    }
    return 0;
}

/* The session's files never passed through such a filter, which may be what encrypts them. */
static int find_filtered(const struct git *real, const struct work *work, char **obstacle,
                         struct error *error)
{
    AUTO_STRINGS struct strings filters = {0};
    AUTO_STRINGS struct strings answers = {0};
    AUTO_BUFFER struct buffer paths = {0};
    for (size_t index = 0; index < work->changes.count; index++) {
        const char *path = work->changes.items[index].path;
        buffer_append(&paths, path, strlen(path) + 1);
    }
    if (list_filters(real, &filters, error) < 0 ||
        (filters.count > 0 &&
         git_run_for_list(real, GIT_ARGUMENTS("check-attr", "-z", "--stdin", "filter"), &paths,
                          '\0', &answers, error) < 0)) {
        return -1;
    }
    /* Each answer is a path, the attribute and its value. */
    for (size_t index = 0; index + 2 < answers.count && *obstacle == NULL; index += 3) {
        AUTO_FREE char *filter = xasprintf("filter.%s", answers.items[index + 2]);
        if (strings_contain(&filters, filter)) {
            AUTO_FREE char *path = text_safe(answers.items[index]);
            *obstacle = xasprintf("%s has not been through your %s", path, filter);
        }
    }
    return 0;
}

static bool is_mid_operation(const char *git_directory)
{
    static const char *const markers[] = {
        "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply",
    };
    for (size_t index = 0; index < ARRAY_LENGTH(markers); index++) {
        AUTO_FREE char *path = path_join(git_directory, markers[index]);
        if (file_exists(path)) {
            return true;
        }
    }
    return false;
}

static int find_moved(const struct git *real, const struct record *record, char **obstacle,
                      struct error *error)
{
    char head[GIT_ID_SIZE];
    AUTO_FREE char *branch = NULL;
    AUTO_FREE char *git_directory = NULL;
    if (repository_read_head(real, head, &branch, error) < 0 ||
        find_git_directory(real, "--git-dir", &git_directory, error) < 0) {
        return -1;
    }
    if (is_mid_operation(git_directory)) {
        *obstacle = xstrdup("you are in the middle of a merge, rebase or cherry-pick");
    } else if (branch == NULL) {
        *obstacle = xstrdup("no branch is checked out");
    } else if (!text_equal(branch, record->branch)) {
        *obstacle = xstrdup("another branch is checked out now");
    } else if (!text_equal(head, record->start.head)) {
        *obstacle = xstrdup("your branch has moved since the session began");
    }
    return 0;
}

static int find_overwritten(const struct work *work, const struct replay *replay, char **obstacle,
                            struct error *error)
{
    AUTO_GIT struct git files = {0};
    AUTO_CHANGES struct changes changes = {0};
    AUTO_CHANGES struct changes edits = {0};
    if (changes_between(&work->git, replay->head_tree, replay_tree(replay), &changes, error) < 0 ||
        work_find_edits(work, &files, &changes, (char[GIT_ID_SIZE]){0}, &edits, error) < 0) {
        return -1;
    }
    /* Git puts back a missing file, or leaves it out of a sparse checkout. */
    for (size_t index = 0; index < edits.count && *obstacle == NULL; index++) {
        if (edits.items[index].after.mode != MODE_ABSENT) {
            AUTO_FREE char *path = text_safe(edits.items[index].path);
            *obstacle = xasprintf("your uncommitted %s would be overwritten", path);
        }
    }
    struct error blocked = {0};
    if (*obstacle == NULL && overwrite_check(work->record->root, &changes, &blocked) < 0) {
        *obstacle = text_safe(blocked.message);
    }
    return 0;
}

int land_find_obstacle(const struct work *work, const struct replay *replay, char **obstacle,
                       struct error *error)
{
    AUTO_GIT struct git real = {0};
    git_init_real(&real, work->record->root);
    *obstacle = NULL;
    if (!text_equal(replay->head_tree, replay->base_tree)) {
        *obstacle = xstrdup("the session changed lines that you had not committed");
        return 0;
    }
    if (find_moved(&real, work->record, obstacle, error) < 0 ||
        (*obstacle == NULL && find_filtered(&real, work, obstacle, error) < 0)) {
        return -1;
    }
    return *obstacle != NULL ? 0 : find_overwritten(work, replay, obstacle, error);
}

/* The real repository has whatever the quarantine lacks, such as a HEAD that was kept from the
 * copy. */
static int write_pack(const struct work *work, const char *tip, const char *pack,
                      struct error *error)
{
    AUTO_GIT struct git real = {0};
    AUTO_FREE char *objects = path_join(work->quarantine, "objects");
    AUTO_BUFFER struct buffer range = {0};
    git_init_real(&real, work->record->root);
    git_borrow_objects(&real, objects);
    buffer_printf(&range, "%s\n", tip);
    if (work->record->start.head[0] != '\0') {
        buffer_printf(&range, "^%s\n", work->record->start.head);
    }
    return git_run_to_file(
        &real, GIT_ARGUMENTS("pack-objects", "-q", "--revs", "--stdout", "--no-use-bitmap-index"),
        &range, pack, error);
}

int land_large_files(const struct permit *permit, const struct work *work, struct error *error)
{
    AUTO_GIT struct git real = {0};
    AUTO_FREE char *common = NULL;
    git_init_real(&real, work->record->root);
    if (permit_require(permit, ACTION_APPLY, work->after, error) < 0 ||
        find_git_directory(&real, "--git-common-dir", &common, error) < 0) {
        return -1;
    }
    return lfs_copy(work, common, error);
}

int land_ref(const struct permit *permit, const struct work *work, const char *tip, const char *ref,
             struct error *error)
{
    AUTO_GIT struct git real = {0};
    AUTO_FREE char *pack = path_join(work->directory, "landing.pack");

    git_init_real(&real, work->record->root);
    git_set_setting(&real, "core.fsync", "committed,reference");
    if (permit_require(permit, ACTION_APPLY, work->after, error) < 0 ||
        write_pack(work, tip, pack, error) < 0 || land_large_files(permit, work, error) < 0 ||
        git_run_from_file(&real, GIT_ARGUMENTS("index-pack", "--stdin", "--fsck-objects"), pack,
                          error) < 0 ||
        git_run(&real, GIT_ARGUMENTS("update-ref", "--no-deref", ref, tip), NULL, NULL, error) <
            0) {
        return error_wrap(error, "cannot put the work at %s", ref);
    }
    return 0;
}

/* The work's .gitattributes could name any of them. */
static int disable_filters(struct git *real, struct error *error)
{
    static const char *const parts[] = {"clean", "smudge", "process", "required"};
    AUTO_STRINGS struct strings filters = {0};
    if (list_filters(real, &filters, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < filters.count; index++) {
        for (size_t part = 0; part < ARRAY_LENGTH(parts); part++) {
            AUTO_FREE char *key = xasprintf("%s.%s", filters.items[index], parts[part]);
            git_set_setting(real, key, "");
        }
    }
    return 0;
}

int land_integrate(const struct permit *permit, const struct work *work, const char *tip,
                   struct error *error)
{
    AUTO_GIT struct git real = {0};
    AUTO_FREE char *obstacle = NULL;
    git_init_real(&real, work->record->root);
    if (permit_require(permit, ACTION_INTEGRATE, work->after, error) < 0 ||
        disable_filters(&real, error) < 0 ||
        find_moved(&real, work->record, &obstacle, error) < 0) {
        return -1;
    }
    if (obstacle != NULL) {
        return error_set(error, "%s", obstacle);
    }
    AUTO_FREE char *options =
        xasprintf("branch.%s.mergeOptions", work->record->branch + strlen("refs/heads/"));
    git_set_setting(&real, options, "");
    git_set_variable(&real, "GIT_REFLOG_ACTION", "chock apply");
    lfs_stay_local(&real);
    return git_run(&real,
                   GIT_ARGUMENTS("merge", "--quiet", "--ff-only", "--no-overwrite-ignore",
                                 "--no-autostash", "--no-verify-signatures", "--no-stat", tip),
                   NULL, NULL, error);
}
