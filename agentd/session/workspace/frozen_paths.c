#include "agentd/session/workspace/frozen_paths.h"

#include "agentd/session/workspace/git_directory.h"
#include "agentd/session/workspace/git_entries.h"
#include "agentd/session/workspace/sparse_checkout.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/policy/paths.h"

#include <string.h>

enum { MOST_LOOKUPS = 4096 }; /* Of a path on a branch. Beyond this, all are taken to differ. */

static void list_other_tips(const struct repository *repository, struct strings *tips)
{
    strings_add_vector(tips, strings_vector(&repository->operation.commits));
    for (size_t index = 0; index < repository->named.count; index++) {
        const struct git_ref *ref = &repository->named.items[index];
        if (!text_starts_with(ref->name, "refs/tags/") && !text_equal(ref->id, repository->head)) {
            strings_add(tips, ref->commit);
        }
    }
    strings_sort_unique(tips);
}

static void list_read_only(const struct repository *repository, const struct strings *deny_write,
                           struct strings *paths)
{
    AUTO_PATH_PATTERNS struct path_patterns *patterns = path_patterns_create(deny_write);
    for (size_t index = 0; index < repository->tracked.count; index++) {
        const char *path = repository->tracked.items[index];
        AUTO_FREE char *whole = path_join(repository->prefix, path);
        if (path_patterns_match(patterns, whole) == NULL || strchr(path, '\n') != NULL) {
            continue;
        }
        size_t start = strlen(whole) - strlen(path);
        for (char *end = strchr(whole + start, '/'); end != NULL; end = strchr(end + 1, '/')) {
            *end = '\0';
            if (path_patterns_match_entry(patterns, whole, true) != NULL) {
                break;
            }
            *end = '/';
        }
        strings_add(paths, whole + start);
    }
    strings_sort_unique(paths);
}

int frozen_paths_find(const struct repository *repository, const struct git *git,
                      const struct strings *deny_write, struct strings *paths, struct error *error)
{
    AUTO_STRINGS struct strings tips = {0};
    AUTO_STRINGS struct strings read_only = {0};
    list_other_tips(repository, &tips);
    if (tips.count == 0 || repository->head[0] == '\0') {
        return 0;
    }
    strings_add(&tips, repository->head);
    list_read_only(repository, deny_write, &read_only);
    if (read_only.count == 0 || read_only.count * tips.count > MOST_LOOKUPS) {
        strings_add_vector(paths, strings_vector(&read_only));
        return 0;
    }
    AUTO_BUFFER struct buffer names = {0};
    AUTO_STRINGS struct strings ids = {0};
    for (size_t index = 0; index < read_only.count * tips.count; index++) {
        buffer_printf(&names, "%s:%s\n", tips.items[index % tips.count],
                      read_only.items[index / tips.count]);
    }
    if (git_run_for_list(git, GIT_ARGUMENTS("cat-file", "--batch-check=%(objectname)", "--buffer"),
                         &names, '\n', &ids, error) < 0) {
        return -1;
    }
    for (size_t index = 1; index < ids.count && index / tips.count < read_only.count; index++) {
        if (index % tips.count > 0 && !text_equal(ids.items[index], ids.items[index - 1])) {
            strings_add(paths, read_only.items[index / tips.count]);
        }
    }
    strings_sort_unique(paths);
    return 0;
}

int frozen_paths_mark(const char *private_directory, const char *git_directory,
                      const struct strings *paths, struct error *error)
{
    AUTO_GIT struct git git = {0};
    AUTO_FREE char *index = path_join(git_directory, "index");
    AUTO_FREE char *work_tree = path_parent(git_directory);
    CLEANUP(git_entries_finish) struct git_entries entries = {0};
    AUTO_BUFFER struct buffer files = {0};
    git_init_private(&git, private_directory, work_tree);
    git_set_variable(&git, "GIT_INDEX_FILE", index);
    git_set_setting(&git, "core.sharedRepository", "0644");
    if (git_entries_of_index(&git, &entries, error) < 0) {
        return -1;
    }
    for (size_t number = 0; number < entries.count; number++) {
        const struct git_entry *entry = &entries.items[number];
        if (!entry->is_unmerged && walk_list_covers(paths, entry->path)) {
            buffer_append(&files, entry->path, strlen(entry->path) + 1);
        }
    }
    if (git_run(&git, GIT_ARGUMENTS("update-index", "--skip-worktree", "-z", "--stdin"), &files,
                NULL, error) < 0 ||
        sparse_checkout_ignore(git_directory, paths, error) < 0) {
        return -1;
    }
    return git_directory_configure(
        git_directory, GIT_ARGUMENTS("sparse.expectfilesoutsideofpatterns", "true"), error);
}
