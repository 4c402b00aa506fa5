#include "agentd/session/workspace/work_paths.h"

#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <string.h>

enum { FEW_RENAMES = 256 };

/* In a sorted array of records that each start with a path: the first that is not before `key`. */
static size_t lower_bound(const void *records, size_t count, size_t size, const char *key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (strcmp(*(char *const *)((const char *)records + middle * size), key) < 0) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
}

/* '0' is the character after '/'. */
static struct path_range find_below(const void *records, size_t count, size_t size,
                                    const char *directory)
{
    AUTO_FREE char *start = xasprintf("%s/", directory);
    AUTO_FREE char *end = xasprintf("%s0", directory);
    size_t first = lower_bound(records, count, size, start);
    return (struct path_range){first, lower_bound(records, count, size, end) - first};
}

struct path_range work_paths_entries_below(const struct manifest *manifest, const char *directory)
{
    _Static_assert(offsetof(struct manifest_entry, path) == 0, "an entry starts with its path");
    return find_below(manifest->entries, manifest->count, sizeof(*manifest->entries), directory);
}

bool work_paths_reach_below(const struct strings *paths, const char *directory)
{
    return find_below(paths->items, paths->count, sizeof(*paths->items), directory).count > 0;
}

static bool is_replaced(const struct manifest_entry *directory)
{
    return directory->is_built && directory->stamp.inode == 0;
}

/* Such a file may have another name in the rest of the copy, which the next session gets. */
static bool has_unchanged_link(const struct manifest *baseline, const struct manifest *difference,
                               struct path_range range)
{
    for (size_t index = range.first; index < range.first + range.count; index++) {
        const struct manifest_entry *entry = &baseline->entries[index];
        if (entry->is_linked && manifest_find(difference, entry->path) == NULL) {
            return true;
        }
    }
    return false;
}

static void add_rebuilt(const struct manifest *baseline, const struct manifest *difference,
                        struct strings *paths)
{
    for (size_t index = 0; difference->count >= FEW_RENAMES && index < baseline->count; index++) {
        const struct manifest_entry *entry = &baseline->entries[index];
        if (!entry->is_directory || !entry->is_built) {
            continue;
        }
        size_t changed = work_paths_entries_below(difference, entry->path).count;
        struct path_range before = work_paths_entries_below(baseline, entry->path);
        if (changed >= FEW_RENAMES && changed > before.count / 2 &&
            !has_unchanged_link(baseline, difference, before)) {
            strings_add(paths, entry->path);
        }
    }
}

/* These belong to the session even where they have not changed. */
static void add_indivisible(const struct record *record, const struct manifest *baseline,
                            struct strings *paths)
{
    if (record->git) {
        strings_add(paths, ".git");
    }
    for (size_t index = 0; index < record->nested.count; index++) {
        strings_addf(paths, "%s/.git", record->nested.items[index]);
    }
    for (size_t index = 0; index < record->overlays.count; index++) {
        if (manifest_find(baseline, record->overlays.items[index]) != NULL) {
            strings_add(paths, record->overlays.items[index]);
        }
    }
}

void work_paths_find(const struct record *record, const struct manifest *baseline,
                     const struct manifest *difference, const struct strings *only,
                     struct strings *paths)
{
    AUTO_STRINGS struct strings found = {0};
    for (size_t index = 0; index < difference->count; index++) {
        const struct manifest_entry *now = &difference->entries[index];
        const struct manifest_entry *old = manifest_find(baseline, now->path);
        if (old == NULL || !old->is_directory || !now->is_directory || is_replaced(old)) {
            strings_add(&found, now->path);
        }
    }
    add_rebuilt(baseline, difference, &found);
    if (only == NULL) {
        add_indivisible(record, baseline, &found);
    }
    strings_sort_unique(&found);
    for (size_t index = 0; index < found.count; index++) {
        const char *path = found.items[index];
        bool follows_its_directory =
            paths->count > 0 && path_is_within(path, paths->items[paths->count - 1]);
        if (!follows_its_directory && !walk_list_covers(paths, path) &&
            (only == NULL || walk_list_covers(only, path))) {
            strings_add(paths, path);
        }
    }
}

void work_paths_parents(const struct strings *paths, struct strings *parents)
{
    const char *last = "";
    for (size_t index = 0; index < paths->count; index++) {
        const char *path = paths->items[index];
        for (const char *end = strchr(path, '/'); end != NULL; end = strchr(end + 1, '/')) {
            if (strncmp(path, last, (size_t)(end - path) + 1) != 0) {
                strings_addf(parents, "%.*s", (int)(end - path), path);
            }
        }
        last = path;
    }
    strings_sort_unique(parents);
}

void work_paths_copy_baseline(const struct manifest *baseline, const struct strings *paths,
                              struct manifest *manifest)
{
    struct manifest copied = {0};
    for (size_t index = 0; index < paths->count; index++) {
        const struct manifest_entry *entry = manifest_find(baseline, paths->items[index]);
        struct manifest_entry *top = entry != NULL ? manifest_add(&copied, entry) : NULL;
        if (top != NULL && top->is_directory && top->is_built) {
            top->stamp.inode = 0;
            continue;
        }
        struct path_range below = work_paths_entries_below(baseline, paths->items[index]);
        for (size_t each = below.first; each < below.first + below.count; each++) {
            manifest_add(&copied, &baseline->entries[each]);
        }
    }
    manifest_sort(&copied);
    manifest_merge(manifest, &copied);
}

void work_paths_inherit_marks(const struct manifest *baseline, struct manifest *manifest)
{
    for (size_t index = 0; index < manifest->count; index++) {
        struct manifest_entry *entry = &manifest->entries[index];
        AUTO_FREE char *path = xstrdup(entry->path);
        const struct manifest_entry *model = manifest_find(baseline, path);
        while (model == NULL && strchr(path, '/') != NULL) {
            *strrchr(path, '/') = '\0';
            model = manifest_find(baseline, path);
        }
        entry->is_ignored = model != NULL && model->is_ignored;
        entry->is_built = model != NULL && model->is_built;
    }
}
