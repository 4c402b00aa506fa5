#include "agentd/session/workspace/old_overlays.h"

#include "agentd/session/workspace/build_names.h"
#include "agentd/session/workspace/copy_entry.h"
#include "common/base/path.h"

#include <fcntl.h>
#include <stdio.h>

static bool project_holds(const void *root, const char *directory, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s/%s", (const char *)root, directory, name);
    return file_exists(path);
}

/* The layer also hid files, with whiteouts and stand-ins that are not the session's work. */
static int move_layer(const struct record *record, const char *layer, const char *directory,
                      const char *tree, struct error *error)
{
    AUTO_WALK_CURSOR struct walk_cursor upper = WALK_CURSOR_INIT;
    AUTO_WALK_CURSOR struct walk_cursor files = WALK_CURSOR_INIT;
    chmod(layer, 0755); /* The session may have closed it. */
    if (walk_cursor_open(&upper, layer, error) < 0 || walk_cursor_open(&files, tree, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < record->withheld.count; index++) {
        const char *path = record->withheld.items[index];
        if (path_is_within(path, directory) &&
            copy_entry_remove(&upper, path_below(path, directory), error) < 0) {
            return -1;
        }
    }
    return renameat(AT_FDCWD, layer, walk_cursor_parent(&files, directory), path_base(directory)) <
                   0
               ? error_errno(error, "cannot move %s", layer)
               : 0;
}

/* It writes no file, so it works on a full disk. The marks are saved with the next manifest. */
int old_overlays_migrate(const struct store *store, const struct record *record,
                         struct manifest *manifest, struct error *error)
{
    AUTO_FREE char *tree = store_path(store, STORE_TREE);
    for (size_t index = 0; index < record->overlays.count; index++) {
        const char *directory = record->overlays.items[index];
        AUTO_FREE char *layer =
            xasprintf("%s/" STORE_SCRATCH "/%zu/upper", store->directory, index);
        struct manifest_entry *entry = manifest_find(manifest, directory);
        if (entry != NULL && manifest->is_unmarked) {
            entry->is_ignored = true;
            entry->is_built = build_kind_of(directory, project_holds, record->root) != BUILD_NONE;
        }
        if (file_exists(layer) && walk_reaches_directory(tree, directory) &&
            move_layer(record, layer, directory, tree, error) < 0) {
            return -1;
        }
    }
    return 0;
}
