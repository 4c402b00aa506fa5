#include "agentd/session/workspace/copy.h"

#include "agentd/session/workspace/copy_entry.h"
#include "common/base/path.h"

#include <fcntl.h>
#include <unistd.h>

int copy_policy(const struct project_scan *scan, const char *text, size_t length, const char *tree,
                struct error *error)
{
    AUTO_WALK_CURSOR struct walk_cursor files = WALK_CURSOR_INIT;
    AUTO_FREE char *original = path_join(scan->root, "chock.zon");
    if (walk_cursor_open(&files, tree, error) < 0 ||
        copy_entry_remove(&files, "chock.zon", error) < 0) {
        return -1;
    }
    /* It gets a new time, so that git looks at what it holds. */
    struct stat status = {.st_mode = 0644};
    stat(original, &status);
    return text != NULL ? copy_entry_write(&files, "chock.zon", text, length, status.st_mode, error)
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
