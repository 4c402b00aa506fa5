#include "agentd/session/workspace/git_index.h"

#include "agentd/session/workspace/git_directory.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <string.h>

enum { INDEX_LIMIT = 1 << 30 };

/* Git trusts an entry's times only if they are older than the index, so its time goes with it. */
static int write_index(const char *directory, const struct buffer *index, struct timespec time,
                       struct error *error)
{
    AUTO_FREE char *path = path_join(directory, "index");
    if (git_directory_write(directory, "index", index->data, index->length, error) < 0) {
        return -1;
    }
    return utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, 0) < 0
               ? error_errno(error, "cannot set the time of %s", path)
               : 0;
}

int git_index_copy(const struct repository *repository, const char *directory, struct error *error)
{
    if (repository->index.length == 0) {
        return 0;
    }
    /* A split index keeps most of its entries in another file. */
    AUTO_STRINGS struct strings shared = {0};
    path_glob(repository->git_directory, "sharedindex.*", &shared);
    for (size_t index = 0; index < shared.count; index++) {
        AUTO_BUFFER struct buffer text = {0};
        if (file_read(shared.items[index], INDEX_LIMIT, &text, error) < 0 ||
            git_directory_write(directory, path_base(shared.items[index]), text.data, text.length,
                                error) < 0) {
            return -1;
        }
    }
    return write_index(directory, &repository->index, repository->index_time, error);
}

int git_index_duplicate(const char *original, const char *directory, struct error *error)
{
    AUTO_FREE char *path = path_join(original, "index");
    AUTO_BUFFER struct buffer index = {0};
    struct stat status;
    if (stat(path, &status) < 0) {
        return 0;
    }
    return file_read(path, INDEX_LIMIT, &index, error) < 0
               ? -1
               : write_index(directory, &index, status.st_mtim, error);
}

/* Appends, for update-index, the entries at `paths`: as they are, or to be removed. */
static void append_entries(const struct git_entries *entries, const struct strings *paths,
                           bool removes, struct buffer *out)
{
    for (size_t index = 0; index < entries->count; index++) {
        const struct git_entry *entry = &entries->items[index];
        if (!git_entry_is_directory(entry) && strings_search(paths, entry->path)) {
            buffer_printf(out, "%s %s\t%s", removes ? "0" : entry->mode, entry->id, entry->path);
            buffer_append_byte(out, '\0');
        }
    }
}

static void list_skipped(const struct hidden_blobs_request *request,
                         const struct hidden_blobs *hidden, bool keeps_staged, struct buffer *paths)
{
    const struct git_present *present = request->present;
    const struct git_entries *entries = keeps_staged ? &present->index : &present->head;
    for (size_t index = 0; index < entries->count; index++) {
        const struct git_entry *entry = &entries->items[index];
        if (!git_entry_is_directory(entry) && !entry->is_unmerged &&
            strings_search(&hidden->paths, entry->path)) {
            buffer_append(paths, entry->path, strlen(entry->path) + 1);
        }
    }
    const struct strings *unreadable = &request->scan->unreadable;
    const struct repository *repository = request->history->cache.repository;
    for (size_t index = 0; unreadable->count > 0 && index < repository->tracked.count; index++) {
        const char *path = repository->tracked.items[index];
        AUTO_FREE char *whole = path_join(repository->prefix, path);
        if (walk_list_covers(unreadable, whole) && !strings_search(&hidden->paths, path)) {
            buffer_append(paths, path, strlen(path) + 1);
        }
    }
}

/* Few programs but git can read a split or a sparse index. */
static bool is_unusual(const struct repository *repository)
{
    AUTO_STRINGS struct strings shared = {0};
    path_glob(repository->git_directory, "sharedindex.*", &shared);
    return repository->index.length > 0 &&
           (shared.count > 0 || repository_setting_is_on(&repository->settings, "index.sparse"));
}

int git_index_adjust(const struct hidden_blobs_request *request, const struct hidden_blobs *hidden,
                     bool keeps_staged, struct error *error)
{
    const struct git *git = request->git;
    AUTO_BUFFER struct buffer entries = {0};
    AUTO_BUFFER struct buffer skipped = {0};
    if (!keeps_staged) {
        append_entries(&request->present->index, &hidden->paths, true, &entries);
        append_entries(&request->present->head, &hidden->paths, false, &entries);
    }
    if (entries.length > 0 && git_run(git, GIT_ARGUMENTS("update-index", "-z", "--index-info"),
                                      &entries, NULL, error) < 0) {
        return -1;
    }
    list_skipped(request, hidden, keeps_staged, &skipped);
    if (skipped.length == 0 && !is_unusual(request->history->cache.repository)) {
        return 0;
    }
    return git_run(
        git,
        GIT_ARGUMENTS("update-index", "--force-write-index", "--skip-worktree", "-z", "--stdin"),
        &skipped, NULL, error);
}
