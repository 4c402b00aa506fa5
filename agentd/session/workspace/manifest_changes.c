#include "agentd/session/workspace/manifest_changes.h"

#include "agentd/session/workspace/build_names.h"
#include "agentd/session/workspace/manifest_scan.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

static bool list_holds(const void *sorted, const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    return strings_search(sorted, path);
}

char *manifest_build_directory(const struct manifest *manifest, const struct strings *changed,
                               const char *path)
{
    for (const char *slash = strchr(path, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *directory = xstrndup(path, (size_t)(slash - path));
        const struct manifest_entry *entry = manifest_find(manifest, directory);
        if (entry != NULL && entry->is_directory
                ? entry->is_built
                : build_kind_of(directory, list_holds, changed) != BUILD_NONE) {
            return STEAL(directory);
        }
    }
    return NULL;
}

/* Moves each of `changes->files` that is marked to `ignored` or `built`. */
static void move_ignored(struct manifest_changes *changes, const struct manifest *manifest,
                         const bool *is_ignored)
{
    struct strings files = {0};
    AUTO_FREE char *top = NULL;
    for (size_t index = 0; index < changes->files.count; index++) {
        const char *path = changes->files.items[index];
        if (!is_ignored[index]) {
            strings_add(&files, path);
            continue;
        }
        if (top == NULL || !path_is_within(path, top)) {
            free(top);
            top = manifest_build_directory(manifest, &changes->files, path);
        }
        strings_add(top != NULL || build_names_file(path) ? &changes->built : &changes->ignored,
                    path);
    }
    strings_finish(&changes->files);
    changes->files = files;
}

void manifest_changes_ignore(struct manifest_changes *changes, const struct manifest *manifest,
                             const struct strings *ignored)
{
    AUTO_FREE bool *is_ignored = xcalloc(changes->files.count + 1, sizeof(bool));
    for (size_t index = 0; index < changes->files.count; index++) {
        is_ignored[index] = walk_list_covers(ignored, changes->files.items[index]);
    }
    move_ignored(changes, manifest, is_ignored);
    strings_sort(&changes->ignored);
    strings_sort(&changes->built);
}

/* A rule for a directory does not bind a file or a link that took its place. */
static bool was_ignored(const struct manifest *manifest, const struct manifest_entry *now)
{
    const struct manifest_entry *entry = manifest_find(manifest, now->path);
    if (entry != NULL && entry->is_ignored &&
        (!entry->is_directory || now->is_directory || now->stamp.mode == 0)) {
        return true;
    }
    AUTO_FREE char *above = xstrdup(now->path);
    for (char *slash = strrchr(above, '/'); slash != NULL; slash = strrchr(above, '/')) {
        *slash = '\0';
        entry = manifest_find(manifest, above);
        if (entry != NULL && entry->is_directory) {
            return entry->is_ignored;
        }
    }
    return false;
}

/* Paths come in order, so those of one git directory come together. */
static void note_committed(const char *path, const char *git_part, struct strings *committed)
{
    AUTO_FREE char *directory = xstrndup(path, (size_t)(git_part - path) - 1);
    if (committed->count == 0 || !text_equal(committed->items[committed->count - 1], directory)) {
        strings_add(committed, directory);
    }
}

static void note_git_change(const struct manifest_entry *now, const char *git_part, bool is_file,
                            struct manifest_changes *changes)
{
    changes->git = true;
    if (is_file && (text_equal(path_base(git_part), "HEAD") ||
                    text_equal(git_part, "packed-refs") || text_starts_with(git_part, "refs/"))) {
        changes->refs = true;
        note_committed(now->path, git_part, &changes->moved);
    }
    if (is_file && now->stamp.mode != 0 && text_starts_with(git_part, "refs/")) {
        note_committed(now->path, git_part, &changes->committed);
    }
}

static bool has_below(const struct manifest *manifest, const char *prefix)
{
    size_t low = 0;
    for (size_t high = manifest->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(manifest->entries[middle].path, prefix) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < manifest->count && text_starts_with(manifest->entries[low].path, prefix);
}

/* Git ignores an empty directory, and no file's change would show that it came or went. */
static void note_if_empty(const struct manifest *manifest, const struct manifest *holder,
                          const char *path, struct manifest_changes *changes)
{
    AUTO_FREE char *prefix = xasprintf("%s/", path);
    if (!has_below(holder, prefix)) {
        AUTO_FREE char *top = manifest_build_directory(manifest, &changes->files, prefix);
        strings_add(top != NULL ? &changes->built : &changes->ignored, path);
    }
}

void manifest_sort_out(const struct manifest *manifest, const struct manifest *difference,
                       struct manifest_changes *changes)
{
    AUTO_FREE bool *is_ignored = xcalloc(difference->count + 1, sizeof(bool));
    for (size_t index = 0; index < difference->count; index++) {
        const struct manifest_entry *now = &difference->entries[index];
        const struct manifest_entry *old = manifest_find(manifest, now->path);
        bool is_file =
            (old != NULL && !old->is_directory) || (now->stamp.mode != 0 && !now->is_directory);
        bool ignored = was_ignored(manifest, now);
        const char *git_part = ignored ? NULL : manifest_git_part(now->path);
        if (git_part != NULL) {
            note_git_change(now, git_part, is_file, changes);
        } else if (is_file) {
            is_ignored[changes->files.count] = ignored;
            strings_add(&changes->files, now->path);
        } else {
            changes->directories = true;
            if (old == NULL || now->stamp.mode == 0) {
                note_if_empty(manifest, old == NULL ? difference : manifest, now->path, changes);
            }
        }
    }
    move_ignored(changes, manifest, is_ignored);
    strings_sort(&changes->ignored);
    strings_sort(&changes->built);
}

int manifest_find_changes(const struct manifest *manifest, const char *tree,
                          struct manifest_changes *changes, struct error *error)
{
    AUTO_MANIFEST struct manifest difference = {0};
    if (manifest_scan_difference(manifest, tree, NULL, &difference, error) < 0) {
        return -1;
    }
    manifest_sort_out(manifest, &difference, changes);
    return 0;
}

void manifest_changes_finish(struct manifest_changes *changes)
{
    strings_finish(&changes->files);
    strings_finish(&changes->ignored);
    strings_finish(&changes->built);
    strings_finish(&changes->committed);
    strings_finish(&changes->moved);
    *changes = (struct manifest_changes){0};
}
