#include "agentd/session/workspace/copy_clearing.h"

#include "agentd/session/workspace/copy_entry.h"
#include "common/base/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

struct clearing {
    const struct manifest *manifest;
    const bool *stays;
    bool *touched;
    const char *tree;
    const char
        *successor; /* Where a directory's replacement is filled, out of any session's reach. */
    struct walk_cursor files;
};

static void clearing_finish(struct clearing *clearing)
{
    walk_cursor_finish(&clearing->files);
}

/* The top, which comes first, stands in for a path that is not listed. */
static size_t index_of(const struct clearing *clearing, const char *path)
{
    const struct manifest_entry *entry = manifest_find(clearing->manifest, path);
    return entry != NULL ? (size_t)(entry - clearing->manifest->entries) : 0;
}

static size_t parent_of(const struct clearing *clearing, size_t index)
{
    const char *path = clearing->manifest->entries[index].path;
    AUTO_FREE char *parent =
        xstrndup(path, (size_t)(path_base(path) - path) - (strchr(path, '/') != NULL));
    return index_of(clearing, parent);
}

static bool is_to_renew(const struct clearing *clearing, size_t index)
{
    const struct manifest_entry *entry = &clearing->manifest->entries[index];
    return (index == 0 || clearing->stays[index]) && entry->is_directory &&
           entry->original.mode == 0 && manifest_git_part(entry->path) == NULL;
}

/* Sets the directory and name by which an entry is reached. The top has no parent in the tree. */
static int locate(struct clearing *clearing, size_t index, const char **name)
{
    const char *path = clearing->manifest->entries[index].path;
    *name = index == 0 ? clearing->tree : path_base(path);
    return index == 0 ? AT_FDCWD : walk_cursor_parent(&clearing->files, path);
}

static int remove_unwanted(struct clearing *clearing, struct error *error)
{
    for (size_t index = 0; index < clearing->manifest->count; index++) {
        const char *path = clearing->manifest->entries[index].path;
        const char *name = NULL;
        if (is_to_renew(clearing, index)) {
            int parent = locate(clearing, index, &name);
            if (fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW) < 0) {
                return error_errno(error, "cannot make %s writable", path);
            }
        } else if (index > 0 && !clearing->stays[index]) {
            size_t parent = parent_of(clearing, index);
            clearing->touched[index] = clearing->touched[parent] = true;
            if ((parent == 0 || clearing->stays[parent]) &&
                copy_entry_remove(&clearing->files, path, error) < 0) {
                return -1;
            }
        }
    }
    return 0;
}

static int make_directory(const char *path, struct error *error)
{
    return mkdir(path, 0700) < 0 || copy_entry_give_away(AT_FDCWD, path) < 0
               ? error_errno(error, "cannot make the directory %s", path)
               : 0;
}

/*
 * A directory remembers more than can be listed and undone: attributes, access lists, flags, its
 * size and the order of its free slots. A new one has none of that.
 */
static int renew(struct clearing *clearing, size_t index, struct error *error)
{
    const char *path = clearing->manifest->entries[index].path;
    const char *name = NULL;
    int parent = locate(clearing, index, &name);
    AUTO_STRINGS struct strings names = {0};
    AUTO_CLOSE int old = openat(parent, name, DIRECTORY_FLAGS);
    if (directory_list_fd(old, &names, error) < 0 ||
        make_directory(clearing->successor, error) < 0) {
        return error_wrap(error, "cannot replace the directory %s", path);
    }
    AUTO_CLOSE int new = open(clearing->successor, DIRECTORY_FLAGS);
    for (size_t next = 0; next < names.count; next++) {
        AUTO_FREE char *moved = path_join(path, names.items[next]);
        clearing->touched[index_of(clearing, moved)] = true;
        if (renameat(old, names.items[next], new, names.items[next]) < 0) {
            return error_errno(error, "cannot move %s", moved);
        }
    }
    clearing->touched[index] = clearing->touched[parent_of(clearing, index)] = true;
    return renameat(AT_FDCWD, clearing->successor, parent, name) < 0
               ? error_errno(error, "cannot replace the directory %s", path)
               : 0;
}

int copy_clear(const struct store *store, const struct manifest *manifest, const bool *stays,
               bool *touched, struct error *error)
{
    AUTO_FREE char *tree = store_path(store, STORE_TREE);
    AUTO_FREE char *successor = store_path(store, "successor");
    CLEANUP(clearing_finish)
    struct clearing clearing = {manifest, stays, NULL, tree, successor, WALK_CURSOR_INIT};
    clearing.touched = touched;
    if (tree_remove(successor, error) < 0) {
        return -1;
    }
    if (manifest->count == 0) {
        return tree_remove(tree, error) < 0 ? -1 : make_directory(tree, error);
    }
    if (walk_cursor_open(&clearing.files, tree, error) < 0 ||
        remove_unwanted(&clearing, error) < 0) {
        return -1;
    }
    /* From the last back, so that the cursor never lends a directory that has been replaced. */
    for (size_t index = manifest->count; index-- > 0;) {
        if (is_to_renew(&clearing, index) && renew(&clearing, index, error) < 0) {
            return -1;
        }
    }
    return 0;
}
