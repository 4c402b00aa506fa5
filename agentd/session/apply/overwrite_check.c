#include "agentd/session/apply/overwrite_check.h"

#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"

#include <string.h>

static int check_way(const struct changes *changes, struct walk_cursor *real, const char *path,
                     struct error *error)
{
    AUTO_FREE char *above = xstrdup(path);
    for (char *slash = strrchr(above, '/'); slash != NULL; slash = strrchr(above, '/')) {
        struct stat status;
        *slash = '\0';
        if (walk_cursor_stat(real, above, &status) && !S_ISDIR(status.st_mode) &&
            changes_find(changes, above) == NULL) {
            return error_set(error, "%s is in the way of %s", above, path);
        }
    }
    return 0;
}

struct replaced {
    const struct changes *changes;
    const char *directory;
};

static int check_replaced(void *context, const struct walk_entry *entry, struct error *error)
{
    const struct replaced *replaced = context;
    AUTO_FREE char *path = path_join(replaced->directory, entry->path);
    return S_ISDIR(entry->status.st_mode) || changes_find(replaced->changes, path) != NULL
               ? WALK_ENTER
               : error_set(error, "%s is in the way of %s", path, replaced->directory);
}

static bool needs_room(const struct change *change)
{
    return (change->before.mode == MODE_ABSENT || change->before.mode == MODE_SUBMODULE) &&
           change->after.mode != MODE_ABSENT && change->after.mode != MODE_SUBMODULE;
}

static int check_path(const char *root, const struct changes *changes, struct walk_cursor *real,
                      const char *path, struct error *error)
{
    struct stat status;
    if (!walk_cursor_stat(real, path, &status)) {
        return check_way(changes, real, path, error);
    }
    if (!S_ISDIR(status.st_mode)) {
        return error_set(error, "%s is in the way", path);
    }
    AUTO_FREE char *directory = path_join(root, path);
    return walk_tree(directory, check_replaced, &(struct replaced){changes, path}, error);
}

int overwrite_check(const char *root, const struct changes *changes, struct error *error)
{
    AUTO_WALK_CURSOR struct walk_cursor real = WALK_CURSOR_INIT;
    if (walk_cursor_open(&real, root, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < changes->count; index++) {
        const struct change *change = &changes->items[index];
        if (needs_room(change) && check_path(root, changes, &real, change->path, error) < 0) {
            return -1;
        }
    }
    return 0;
}
