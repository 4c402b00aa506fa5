#include "agentd/session/intake/checkout_merge.h"

#include "agentd/session/apply/change.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <string.h>

int checkout_merge_read_files(const struct checkout_merge *checkout, const char *start,
                              const struct strings *paths, char tree[GIT_ID_SIZE],
                              struct error *error)
{
    const struct workspace *lasting = checkout->bench->lasting;
    AUTO_FREE char *outside = store_path(workspace_store(lasting), STORE_TREE);
    AUTO_FREE char *inside = path_absolute(checkout->prefix, workspace_record(lasting)->root);
    AUTO_WALK_CURSOR struct walk_cursor files = WALK_CURSOR_INIT;
    AUTO_STRINGS struct strings removed = {0};
    AUTO_STRINGS struct strings updated = {0};
    AUTO_GIT struct git git = {0};
    if (paths->count == 0) {
        text_copy(tree, GIT_ID_SIZE, start);
        return 0;
    }
    if (walk_cursor_open(&files, outside, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < paths->count; index++) {
        AUTO_FREE char *path = path_join(checkout->prefix, paths->items[index]);
        struct stat status;
        bool is_file = walk_cursor_stat(&files, path, &status) &&
                       (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode));
        strings_add(is_file ? &updated : &removed, paths->items[index]);
    }
    workbench_init_git(checkout->bench, inside, &git);
    if (git_run(&git, GIT_ARGUMENTS("read-tree", start), NULL, NULL, error) < 0 ||
        git_update_index(&git, &removed, &updated, error) < 0) {
        return -1;
    }
    return git_run_for_id(&git, GIT_ARGUMENTS("write-tree", "--missing-ok"), NULL, tree, error);
}

/* No session can change these, so they are the developer's on any branch. */
static bool is_settled_by_policy(const struct checkout_merge *checkout, const char *path)
{
    AUTO_FREE char *whole = path_join(checkout->prefix, path);
    return text_equal(whole, "chock.zon") ||
           strings_search(&checkout->bench->after->hidden_paths, path) ||
           walk_list_covers(&workspace_record(checkout->bench->fresh)->withheld, whole);
}

static bool is_file(const struct version *version)
{
    return version->mode != MODE_ABSENT && version->mode != MODE_SUBMODULE;
}

static int check_out(const struct checkout_merge *checkout, const char *tree,
                     const struct strings *paths, struct error *error)
{
    AUTO_GIT struct git git = {0};
    AUTO_FREE char *directory = NULL;
    AUTO_BUFFER struct buffer list = {0};
    git_append_list(&list, "", paths, '\0');
    if (workbench_init_empty(checkout->bench, &git, &directory, error) < 0 ||
        git_run(&git, GIT_ARGUMENTS("read-tree", tree), NULL, NULL, error) < 0 ||
        git_run(&git, GIT_ARGUMENTS("checkout-index", "-z", "--stdin"), &list, NULL, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < paths->count; index++) {
        AUTO_FREE char *source = path_join(directory, paths->items[index]);
        decisions_add(checkout->decisions, checkout->prefix, paths->items[index], DECISION_MOVE_IN,
                      source);
    }
    return 0;
}

static int compare(const struct checkout_merge *checkout, const char *before, const char *after,
                   struct changes *changes, struct error *error)
{
    return before == NULL || text_equal(before, after)
               ? 0
               : changes_between(&checkout->bench->git, before, after, changes, error);
}

int checkout_merge_decide_files(const struct checkout_merge *checkout, const char *present,
                                const char *merged, const char *developers, struct error *error)
{
    AUTO_CHANGES struct changes writes = {0};
    AUTO_CHANGES struct changes own = {0};
    AUTO_STRINGS struct strings from_git = {0};
    if (compare(checkout, present, merged, &writes, error) < 0 ||
        compare(checkout, developers, merged, &own, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < writes.count; index++) {
        const struct change *write = &writes.items[index];
        bool is_own = developers == NULL || changes_find(&own, write->path) != NULL;
        if ((!is_file(&write->before) && !is_file(&write->after)) ||
            is_settled_by_policy(checkout, write->path)) {
            continue;
        }
        if (is_own && is_file(&write->after)) {
            strings_add(&from_git, write->path);
        } else {
            decisions_add(checkout->decisions, checkout->prefix, write->path,
                          is_own ? DECISION_REMOVE : DECISION_TAKE, NULL);
        }
    }
    for (size_t index = 0; index < own.count; index++) {
        const struct change *change = &own.items[index];
        if (changes_find(&writes, change->path) == NULL && !change_is_submodule(change) &&
            !is_settled_by_policy(checkout, change->path)) {
            decisions_add(checkout->decisions, checkout->prefix, change->path, DECISION_KEEP, NULL);
        }
    }
    return from_git.count > 0 ? check_out(checkout, merged, &from_git, error) : 0;
}

int checkout_merge_read_index(const struct checkout_merge *checkout, char tree[GIT_ID_SIZE],
                              struct error *error)
{
    const struct workbench *bench = checkout->bench;
    AUTO_GIT struct git git = {0};
    AUTO_FREE char *path = path_join(checkout->git_directory, "index");
    AUTO_FREE char *name = NULL;
    if (workbench_take_index(bench, bench->lasting, path, &git, &name, error) < 0) {
        return -1;
    }
    return git_run_for_id(&git, GIT_ARGUMENTS("write-tree", "--missing-ok"), NULL, tree, error) < 0
               ? error_wrap(error, "%s has conflicts to resolve, or is damaged", path)
               : 0;
}

/* An entry that read-tree replaced has lost the mark that keeps git from missing a hidden file. */
static int skip_hidden(const struct workbench *bench, const struct git *git, struct error *error)
{
    AUTO_STRINGS struct strings tracked = {0};
    AUTO_BUFFER struct buffer hidden = {0};
    if (bench->after->hidden_paths.count > 0 &&
        git_run_for_list(git, GIT_ARGUMENTS("ls-files", "-z"), NULL, '\0', &tracked, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < tracked.count; index++) {
        if (strings_search(&bench->after->hidden_paths, tracked.items[index])) {
            buffer_append(&hidden, tracked.items[index], strlen(tracked.items[index]) + 1);
        }
    }
    return hidden.length == 0
               ? 0
               : git_run(git, GIT_ARGUMENTS("update-index", "--skip-worktree", "-z", "--stdin"),
                         &hidden, NULL, error);
}

int checkout_merge_decide_index(struct checkout_merge *checkout, const struct workspace *model,
                                const char *tree, struct error *error)
{
    AUTO_GIT struct git git = {0};
    AUTO_FREE char *path = path_join(checkout->git_directory, "index");
    AUTO_FREE char *name = NULL;
    if (workbench_take_index(checkout->bench, model, path, &git, &name, error) < 0 ||
        git_run(&git, GIT_ARGUMENTS("read-tree", "--reset", "-i", tree), NULL, NULL, error) < 0 ||
        skip_hidden(checkout->bench, &git, error) < 0) {
        return -1;
    }
    strings_add(&checkout->roots, tree);
    decisions_add(checkout->decisions, "", path, DECISION_MOVE_IN, name);
    return 0;
}

int checkout_merge_trees(const struct checkout_merge *checkout, const char *base, const char *ours,
                         const char *theirs, char merged[GIT_ID_SIZE], struct error *error)
{
    AUTO_STRINGS struct strings conflicts = {0};
    int result = workbench_merge(checkout->bench, base, ours, theirs, merged, &conflicts, error);
    for (size_t index = 0; index < conflicts.count; index++) {
        AUTO_FREE char *path = path_join(checkout->prefix, conflicts.items[index]);
        if (!is_settled_by_policy(checkout, conflicts.items[index])) {
            strings_add(&checkout->decisions->conflicts, path);
        }
    }
    return result;
}

int checkout_merge_worktree(struct checkout_merge *checkout, const char *from, const char *to,
                            struct error *error)
{
    const struct workbench *bench = checkout->bench;
    char before[GIT_ID_SIZE];
    char after[GIT_ID_SIZE];
    char present[GIT_ID_SIZE];
    char merged[GIT_ID_SIZE];
    AUTO_CHANGES struct changes moved = {0};
    AUTO_STRINGS struct strings paths = {0};
    if (workbench_tree(bench, from, before, error) < 0 ||
        workbench_tree(bench, to, after, error) < 0 ||
        compare(checkout, before, after, &moved, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < moved.count; index++) {
        if (!change_is_submodule(&moved.items[index])) {
            strings_add(&paths, moved.items[index].path);
        }
    }
    if (checkout_merge_read_files(checkout, before, &paths, present, error) < 0 ||
        checkout_merge_trees(checkout, before, present, after, merged, error) < 0 ||
        checkout_merge_decide_files(checkout, present, merged, NULL, error) < 0 ||
        checkout_merge_read_index(checkout, present, error) < 0 ||
        workbench_merge(bench, before, present, after, merged, NULL, error) < 0) {
        return -1;
    }
    return checkout_merge_decide_index(checkout, bench->lasting, merged, error);
}

void checkout_merge_finish(struct checkout_merge *checkout)
{
    strings_finish(&checkout->roots);
}
