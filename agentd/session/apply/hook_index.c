#include "agentd/session/apply/hook_index.h"

#include "agentd/session/workspace/walk.h"
#include "common/base/text.h"

#include <string.h>

int hook_index_fill(const struct git *git, const struct changes *changes, struct strings *held,
                    struct error *error)
{
    AUTO_STRINGS struct strings removed = {0};
    AUTO_STRINGS struct strings updated = {0};
    for (size_t index = 0; index < changes->count; index++) {
        const struct change *change = &changes->items[index];
        strings_add(change->after.mode == MODE_ABSENT ? &removed : &updated, change->path);
        strings_add(held, change->path);
    }
    if ((git_run(git, GIT_ARGUMENTS("read-tree", "HEAD"), NULL, NULL, &(struct error){0}) < 0 &&
         git_run(git, GIT_ARGUMENTS("read-tree", "--empty"), NULL, NULL, error) < 0) ||
        git_update_index(git, &removed, &updated, error) < 0 ||
        git_try(git, GIT_ARGUMENTS("update-index", "-q", "--refresh"), NULL, NULL, error) < 0 ||
        git_run_for_list(git, GIT_ARGUMENTS("ls-files", "-z", "-m", "-o", "--directory"), NULL,
                         '\0', held, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < held->count; index++) {
        if (text_ends_with(held->items[index], "/")) {
            *strrchr(held->items[index], '/') = '\0';
        }
    }
    strings_sort(held);
    return 0;
}

int hook_index_undo_unstaged(const struct git *git, const struct strings *held,
                             struct strings *undone, struct error *error)
{
    AUTO_STRINGS struct strings unstaged = {0};
    if (git_run_for_list(git, GIT_ARGUMENTS("ls-files", "-z", "-m", "-o", "--exclude-standard"),
                         NULL, '\0', &unstaged, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < unstaged.count; index++) {
        const char *path = unstaged.items[index];
        if (!text_ends_with(path, "/") && !walk_list_covers(held, path)) {
            strings_add(undone, path);
        }
    }
    if (undone->count == 0) {
        return 0;
    }
    /* Going back to the tree from an index with just these staged too touches no other file. */
    char tree[GIT_ID_SIZE];
    return git_run_for_id(git, GIT_ARGUMENTS("write-tree", "--missing-ok"), NULL, tree, error) <
                       0 ||
                   git_update_index(git, NULL, undone, error) < 0
               ? -1
               : git_run(git, GIT_ARGUMENTS("read-tree", "-m", "-u", "--no-sparse-checkout", tree),
                         NULL, NULL, error);
}
