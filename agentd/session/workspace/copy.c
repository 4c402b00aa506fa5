#include "agentd/session/workspace/copy.h"

#include "agentd/session/workspace/copy_entry.h"
#include "common/base/path.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool holds(const char *path, const char *text, size_t length)
{
    AUTO_BUFFER struct buffer found = {0};
    struct stat status;
    return text != NULL && lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           file_read(path, length, &found, &(struct error){0}) == 0 && found.length == length &&
           memcmp(buffer_text(&found), text, length) == 0;
}

/*
 * Git cannot rewrite the file, which is read-only. So it keeps the time that the index knows if it
 * has the same text, and otherwise gets a new one, which makes git look.
 */
int copy_policy(const struct project_scan *scan, const char *text, size_t length, const char *tree,
                struct error *error)
{
    AUTO_WALK_CURSOR struct walk_cursor files = WALK_CURSOR_INIT;
    AUTO_FREE char *original = path_join(scan->root, "chock.zon");
    AUTO_FREE char *path = path_join(tree, "chock.zon");
    struct stat status = {.st_mode = 0644};
    stat(original, &status);
    if (holds(path, text, length)) {
        return 0;
    }
    if (walk_cursor_open(&files, tree, error) < 0 ||
        copy_entry_remove(&files, "chock.zon", error) < 0 ||
        (text != NULL &&
         copy_entry_write(&files, "chock.zon", text, length, status.st_mode, error) < 0)) {
        return -1;
    }
    const struct timespec times[] = {status.st_atim, status.st_mtim};
    return holds(original, text, length) && utimensat(AT_FDCWD, path, times, 0) < 0
               ? error_errno(error, "cannot set the time of %s", path)
               : 0;
}

static int hand_over_entry(void *context, const struct walk_entry *entry, struct error *error)
{
    (void)context;
    return copy_entry_give_away(entry->directory, entry->name) < 0
               ? error_errno(error, "cannot set the owner of %s", entry->path)
               : WALK_ENTER;
}

int copy_hand_over(const char *path, struct error *error)
{
    struct walk_entry top = {.directory = AT_FDCWD, .name = path, .path = path};
    if (sandbox_identity().uid == geteuid()) {
        return 0;
    }
    if (hand_over_entry(NULL, &top, error) < 0) {
        return -1;
    }
    return lstat(path, &top.status) == 0 && S_ISDIR(top.status.st_mode)
               ? walk_tree(path, hand_over_entry, NULL, error)
               : 0;
}
