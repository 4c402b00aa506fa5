#include "agentd/session/intake/sides.h"

#include "agentd/session/workspace/manifest_scan.h"
#include "agentd/session/workspace/walk.h"
#include "agentd/session/workspace/work_paths.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CHUNK = 65536 };

int sides_read(struct sides *sides, struct error *error)
{
    const struct store *store = workspace_store(sides->lasting);
    const struct manifest *manifest = workspace_manifest(sides->lasting);
    AUTO_FREE char *tree = store_path(store, STORE_TREE);
    if (baselines_read(store, workspace_record(sides->lasting), &sides->before, error) < 0 ||
        baselines_read(workspace_store(sides->fresh), workspace_record(sides->fresh), &sides->after,
                       error) < 0 ||
        manifest_scan_difference(manifest, tree, NULL, &sides->difference, error) < 0) {
        return -1;
    }
    manifest_sort_out(manifest, &sides->difference, &sides->changes);
    for (size_t index = 0; index < sides->before.count; index++) {
        strings_add(&sides->checkouts, sides->before.items[index].prefix);
    }
    for (size_t index = 0; index < sides->difference.count; index++) {
        const char *path = sides->difference.entries[index].path;
        if (text_ends_with(path, "/.git")) {
            strings_addf(&sides->checkouts, "%.*s", (int)(strlen(path) - strlen("/.git")), path);
        }
    }
    strings_sort_unique(&sides->checkouts);
    return 0;
}

const struct manifest_entry *sides_present(const struct sides *sides, const char *path)
{
    const struct manifest_entry *changed = manifest_find(&sides->difference, path);
    if (changed == NULL) {
        return manifest_find(workspace_manifest(sides->lasting), path);
    }
    return changed->stamp.mode != 0 ? changed : NULL;
}

static int compare_top(const void *path, const void *top)
{
    return strcmp(path, *(char *const *)top);
}

const char *sides_checkout_of(const struct sides *sides, const char *path)
{
    const struct strings *tops = &sides->checkouts;
    AUTO_FREE char *above = xstrdup(path);
    for (char *slash = strrchr(above, '/'); slash != NULL && tops->count > 0;
         slash = strrchr(above, '/')) {
        *slash = '\0';
        char *const *top = bsearch(above, tops->items, tops->count, sizeof(*top), compare_top);
        if (top != NULL) {
            return *top;
        }
    }
    return "";
}

size_t sides_changed_below(const struct sides *sides, const char *directory, size_t *first)
{
    struct path_range range = work_paths_entries_below(&sides->difference, directory);
    *first = range.first;
    return range.first + range.count;
}

/* Opens a file, or a link itself, following no link on the way. */
static int open_in(const struct workspace *copy, const char *path, bool is_link)
{
    AUTO_FREE char *tree = store_path(workspace_store(copy), STORE_TREE);
    AUTO_WALK_CURSOR struct walk_cursor cursor = WALK_CURSOR_INIT;
    int flags = (is_link ? O_PATH : O_RDONLY | O_NONBLOCK) | O_NOFOLLOW | O_CLOEXEC;
    return walk_cursor_open(&cursor, tree, &(struct error){0}) < 0
               ? -1
               : openat(walk_cursor_parent(&cursor, path), path_base(path), flags);
}

static bool holds_the_same(const struct sides *sides, const char *path, bool is_link)
{
    AUTO_CLOSE int ours = open_in(sides->lasting, path, is_link);
    AUTO_CLOSE int theirs = open_in(sides->fresh, path, is_link);
    char left[CHUNK];
    char right[CHUNK];
    for (;;) {
        ssize_t length = is_link ? readlinkat(ours, "", left, CHUNK) : read(ours, left, CHUNK);
        ssize_t other = is_link ? readlinkat(theirs, "", right, CHUNK) : read(theirs, right, CHUNK);
        if (length < 0 || length != other || memcmp(left, right, (size_t)length) != 0) {
            return false;
        }
        if (length == 0 || is_link) {
            return true;
        }
    }
}

bool sides_agree(const struct sides *sides, const char *path)
{
    const struct manifest_entry *ours = sides_present(sides, path);
    const struct manifest_entry *theirs = manifest_find(workspace_manifest(sides->fresh), path);
    bool has_ours = ours != NULL && !ours->is_directory;
    bool has_theirs = theirs != NULL && !theirs->is_directory;
    if (!has_ours || !has_theirs) {
        return has_ours == has_theirs;
    }
    uint64_t mode = ours->stamp.mode;
    if (((mode ^ theirs->stamp.mode) & (S_IFMT | S_IXUSR)) != 0 ||
        ours->stamp.size != theirs->stamp.size) {
        return false;
    }
    return (!S_ISREG(mode) && !S_ISLNK(mode)) || holds_the_same(sides, path, S_ISLNK(mode));
}

void sides_finish(struct sides *sides)
{
    baselines_finish(&sides->before);
    baselines_finish(&sides->after);
    manifest_finish(&sides->difference);
    manifest_changes_finish(&sides->changes);
    strings_finish(&sides->checkouts);
}
