#include "agentd/session/apply/lfs.h"

#include "agentd/session/apply/export.h"
#include "agentd/session/apply/inspect.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/encoding.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/crypto/digest.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { POINTER_SIZE_DIGITS = 4 }; /* No pointer has more than 1024 bytes. */

static char *object_path(const char *storage, const char *id)
{
    return xasprintf("%s/objects/%.2s/%.2s/%s", storage, id, id + 2, id);
}

/* With `target` -1 it only hashes. */
static int copy_hashing(int source, int target, char hex[SHA256_HEX_SIZE], struct error *error)
{
    struct sha256_stream *stream = sha256_stream_create();
    char chunk[65536];
    int result = 0;
    for (ssize_t count = 1; count > 0 && result == 0;) {
        count = TEMP_FAILURE_RETRY(read(source, chunk, sizeof(chunk)));
        if (count < 0) {
            result = error_errno(error, "cannot read");
        } else {
            sha256_stream_add(stream, chunk, (size_t)count);
            result = target >= 0 ? fd_write_all(target, chunk, (size_t)count, error) : 0;
        }
    }
    uint8_t digest[SHA256_SIZE];
    sha256_stream_take(stream, digest);
    sha256_stream_destroy(stream);
    hex_encode(digest, sizeof(digest), hex);
    return result;
}

/* Returns 1 if it stored the object, and 0 if `source` is something else. */
static int store_object(int source, const char *storage, const char *id, struct error *error)
{
    AUTO_FREE char *path = object_path(storage, id);
    AUTO_FREE char *directory = path_parent(path);
    AUTO_FREE char *temporary = path_join(directory, ".new-XXXXXX");
    if (directory_make(directory, 0777, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int target = mkostemp(temporary, O_CLOEXEC);
    if (target < 0) {
        return error_errno(error, "cannot create %s", path);
    }
    char found[SHA256_HEX_SIZE];
    int result = copy_hashing(source, target, found, error);
    if (result == 0 && text_equal(found, id)) {
        result = fchmod(target, 0644) < 0 || fsync(target) < 0 || rename(temporary, path) < 0
                     ? error_errno(error, "cannot create %s", path)
                     : 1;
    }
    unlink(temporary);
    return result;
}

static int take_object(const struct work *work, const char *top, const char *storage,
                       const char *id, uint64_t *room, struct error *error)
{
    AUTO_WALK_CURSOR struct walk_cursor cursor = WALK_CURSOR_INIT;
    AUTO_FREE char *path = object_path(storage, id);
    AUTO_FREE char *ours = path_join(work->quarantine, "lfs");
    if (walk_cursor_open(&cursor, top, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int source = openat(walk_cursor_parent(&cursor, path), id,
                                   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (source < 0 || fstat(source, &status) < 0 || !S_ISREG(status.st_mode)) {
        return 0;
    }
    if ((uint64_t)status.st_size > *room) {
        error_set(error, "its git-lfs files are larger than the limit of %d GiB",
                  (int)(INSPECT_MAX_BYTES >> 30));
        return work_refuse(error);
    }
    *room -= (uint64_t)status.st_size;
    return store_object(source, ours, id, error);
}

static void find_pointed(const struct buffer *contents, struct strings *objects)
{
    static const char label[] = "oid sha256:";
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, buffer_text(contents), contents->length, '\n');
    for (size_t index = 0; index < lines.count; index++) {
        const char *line = lines.items[index];
        if (text_starts_with(line, label) &&
            hex_is_valid(line + strlen(label), SHA256_HEX_SIZE - 1)) {
            strings_add(objects, line + strlen(label));
        }
    }
    strings_sort(objects);
}

int lfs_collect(const struct work *work, const struct strings *blobs, struct error *error)
{
    AUTO_FREE char *tree = store_path(workspace_store(work->workspace), STORE_TREE);
    AUTO_FREE char *theirs = path_join(work->prefix, ".git/lfs");
    if (!walk_reaches_directory(work->directory, EXPORT_GIT "/lfs") &&
        !walk_reaches_directory(tree, theirs)) {
        return 0;
    }
    AUTO_BUFFER struct buffer ids = {0};
    AUTO_BUFFER struct buffer contents = {0};
    AUTO_STRINGS struct strings objects = {0};
    git_append_list(&ids, "", blobs, '\n');
    if (git_run(&work->git, GIT_ARGUMENTS("cat-file", "--batch", "--buffer"), &ids, &contents,
                error) < 0) {
        return -1;
    }
    find_pointed(&contents, &objects);
    uint64_t room = INSPECT_MAX_BYTES;
    for (size_t index = 0; index < objects.count; index++) {
        const char *id = objects.items[index];
        if (index > 0 && text_equal(id, objects.items[index - 1])) {
            continue;
        }
        int taken = take_object(work, work->directory, EXPORT_GIT "/lfs", id, &room, error);
        if (taken == 0) {
            taken = take_object(work, tree, theirs, id, &room, error);
        }
        if (taken < 0) {
            return -1;
        }
    }
    return 0;
}

static int copy_object(void *storage, const struct walk_entry *entry, struct error *error)
{
    if (!hex_is_valid(entry->name, SHA256_HEX_SIZE - 1)) {
        return WALK_ENTER;
    }
    AUTO_FREE char *copy = object_path(storage, entry->name);
    if (file_exists(copy)) {
        return WALK_ON;
    }
    AUTO_CLOSE int source = openat(entry->directory, entry->name, O_RDONLY | O_CLOEXEC);
    if (source < 0) {
        return error_errno(error, "cannot open %s", entry->path);
    }
    return store_object(source, storage, entry->name, error) < 0 ? -1 : WALK_ON;
}

int lfs_copy(const char *quarantine, const struct real_git *real, struct error *error)
{
    AUTO_FREE char *objects = path_join(quarantine, "lfs/objects");
    AUTO_BUFFER struct buffer setting = {0};
    if (!file_exists(objects)) {
        return 0;
    }
    if (git_run(&real->git, GIT_ARGUMENTS("config", "-z", "--default=", "--get", "lfs.storage"),
                NULL, &setting, error) < 0) {
        return -1;
    }
    const char *named = buffer_text(&setting);
    AUTO_FREE char *storage =
        path_absolute(named[0] != '\0' ? named : "lfs", real->common_directory);
    return walk_tree(objects, copy_object, storage, error);
}

static int refuse_if_hidden(void *hidden, const struct walk_entry *entry, struct error *error)
{
    if (!S_ISREG(entry->status.st_mode)) {
        return WALK_ENTER;
    }
    AUTO_CLOSE int source = openat(entry->directory, entry->name, O_RDONLY | O_CLOEXEC);
    char found[SHA256_HEX_SIZE];
    if (copy_hashing(source, -1, found, error) < 0) {
        return error_wrap(error, "%s", entry->path);
    }
    if (strings_search(hidden, found)) {
        error_set(error, "git-lfs would give %s the contents of a hidden file", entry->path);
        return work_refuse(error);
    }
    return WALK_ON;
}

int lfs_refuse_hidden(const struct baseline *baseline, const char *quarantine,
                      const struct real_git *real, const char *directory, struct error *error)
{
    AUTO_BUFFER struct buffer ids = {0};
    AUTO_BUFFER struct buffer contents = {0};
    AUTO_STRINGS struct strings lines = {0};
    AUTO_STRINGS struct strings hidden = {0};
    if (baseline->hidden_ids.count == 0 || !file_exists(directory)) {
        return 0;
    }
    /* Through our own repository: a partial clone would try to fetch whatever it lacks. */
    AUTO_GIT struct git borrower = {0};
    AUTO_FREE char *objects = path_join(real->common_directory, "objects");
    git_init_private(&borrower, quarantine, directory);
    git_borrow_objects(&borrower, objects);
    git_append_list(&ids, "", &baseline->hidden_ids, '\n');
    if (git_run_for_list(&borrower,
                         GIT_ARGUMENTS("cat-file", "--batch-check=%(objectsize) %(objectname)"),
                         &ids, '\n', &lines, error) < 0) {
        return -1;
    }
    buffer_truncate(&ids, 0);
    for (size_t index = 0; index < lines.count; index++) {
        const char *line = lines.items[index];
        const char *space = strchr(line, ' ');
        if (space != NULL && space - line <= POINTER_SIZE_DIGITS) {
            buffer_printf(&ids, "%s\n", space + 1);
        }
    }
    if (git_run(&borrower, GIT_ARGUMENTS("cat-file", "--batch"), &ids, &contents, error) < 0) {
        return -1;
    }
    find_pointed(&contents, &hidden);
    return hidden.count > 0 ? walk_tree(directory, refuse_if_hidden, &hidden, error) : 0;
}

void lfs_stay_local(struct git *git)
{
    /* These outrank a .lfsconfig that the session may have written. */
    git_set_setting(git, "lfs.url", "file:///dev/null");
    git_set_setting(git, "lfs.skipdownloaderrors", "true");
}
