#include "agentd/session/workspace/manifest_scan.h"

#include "agentd/session/workspace/walk.h"
#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BATCH = 512, SETTLE_LIMIT_MS = 5000, SETTLE_STEP_NS = 500000 };

/*
 * A scan first examines every known entry, and then lists the directories that changed. It lists
 * them a depth at a time, so that the directories of one depth can be shared out among threads.
 */
struct scan {
    const struct manifest *known;
    const char *tree;
    bool *differs; /* For each known entry. */
    int top;
    atomic_size_t count;
    atomic_size_t path_bytes;
    struct strings directories; /* To list next. */
    struct manifest *found;     /* What is new in each of those. */
};

static void scan_finish(struct scan *scan)
{
    free(scan->differs);
    strings_finish(&scan->directories);
}

static int note(struct scan *scan, const struct walk_entry *entry, struct manifest *found,
                struct error *error)
{
    mode_t mode = entry->status.st_mode;
    mode_t needed = S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if ((S_ISDIR(mode) || S_ISREG(mode)) && (mode & needed) != needed &&
        fchmodat(entry->directory, entry->name, (mode & 0777) | needed, AT_SYMLINK_NOFOLLOW) < 0) {
        return error_errno(error, "cannot make %s readable", entry->path);
    }
    size_t path_bytes = atomic_fetch_add(&scan->path_bytes, strlen(entry->path));
    if (scan->count++ >= MANIFEST_MAX_ENTRIES || path_bytes > MANIFEST_MAX_PATH_BYTES) {
        return error_set(error, "it passes the limit of %d files, or %d MiB of their names",
                         MANIFEST_MAX_ENTRIES, MANIFEST_MAX_PATH_BYTES >> 20);
    }
    *ARRAY_PUSH(found->entries, found->count) = (struct manifest_entry){
        .path = xstrdup(entry->path),
        .stamp = stamp_of(&entry->status),
        .is_directory = S_ISDIR(mode),
        .is_linked = !S_ISDIR(mode) && entry->status.st_nlink > 1,
    };
    return 0;
}

static int check_batch(void *context, size_t batch, struct error *error)
{
    const struct scan *scan = context;
    AUTO_WALK_CURSOR struct walk_cursor cursor = WALK_CURSOR_INIT;
    if (walk_cursor_open(&cursor, scan->tree, error) < 0) {
        return -1;
    }
    for (size_t index = batch * BATCH; index < (batch + 1) * BATCH && index < scan->known->count;
         index++) {
        const struct manifest_entry *entry = &scan->known->entries[index];
        struct stat status;
        if (scan->differs[index] && entry->path[0] != '\0') {
            scan->differs[index] = !walk_cursor_stat(&cursor, entry->path, &status) ||
                                   !stamp_equal(entry->stamp, stamp_of(&status));
        }
    }
    return 0;
}

static int note_to_list(struct scan *scan, const struct walk_entry *entry,
                        struct manifest *difference, struct error *error)
{
    if (S_ISDIR(entry->status.st_mode)) {
        strings_add(&scan->directories, entry->path);
    }
    return note(scan, entry, difference, error);
}

static int check_top(struct scan *scan, struct manifest *difference, struct error *error)
{
    struct walk_entry top = {.directory = AT_FDCWD, .name = scan->tree, .path = ""};
    if (lstat(scan->tree, &top.status) < 0) {
        return error_errno(error, "cannot examine %s", scan->tree);
    }
    const struct manifest_entry *known = manifest_find(scan->known, "");
    return known != NULL && stamp_equal(known->stamp, stamp_of(&top.status))
               ? 0
               : note_to_list(scan, &top, difference, error);
}

/* In order, since an entry may only seem to differ because its directory had been closed. */
static int check_again(struct scan *scan, struct walk_cursor *cursor, struct manifest *difference,
                       struct error *error)
{
    for (size_t index = 0; index < scan->known->count; index++) {
        const struct manifest_entry *known = &scan->known->entries[index];
        if (!scan->differs[index] || known->path[0] == '\0') {
            continue;
        }
        struct walk_entry entry = {.name = path_base(known->path), .path = known->path};
        if (walk_cursor_stat(cursor, known->path, &entry.status)) {
            entry.directory = walk_cursor_parent(cursor, known->path);
            if (!stamp_equal(known->stamp, stamp_of(&entry.status)) &&
                note_to_list(scan, &entry, difference, error) < 0) {
                return -1;
            }
        } else if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) {
            manifest_add(difference, &(struct manifest_entry){.path = known->path});
        } else {
            return error_errno(error, "cannot examine %s", known->path);
        }
    }
    return 0;
}

struct listing {
    struct scan *scan;
    struct manifest *found;
};

static int note_if_new(void *context, const struct walk_entry *entry, struct error *error)
{
    const struct listing *listing = context;
    return manifest_find(listing->scan->known, entry->path) != NULL
               ? WALK_ON
               : note(listing->scan, entry, listing->found, error);
}

static int list_directory(void *context, size_t index, struct error *error)
{
    struct scan *scan = context;
    return walk_level(scan->top, scan->directories.items[index], note_if_new,
                      &(struct listing){scan, &scan->found[index]}, error);
}

static int list_depth(struct scan *scan, struct manifest *difference, struct error *error)
{
    size_t count = scan->directories.count;
    scan->found = xcalloc(count, sizeof(*scan->found));
    int result = parallel_run(count, list_directory, scan, error);
    strings_finish(&scan->directories);
    for (const struct manifest *part = scan->found; part < scan->found + count; part++) {
        for (size_t index = 0; index < part->count; index++) {
            *ARRAY_PUSH(difference->entries, difference->count) = part->entries[index];
            if (part->entries[index].is_directory) {
                strings_add(&scan->directories, part->entries[index].path);
            }
        }
        free(part->entries);
    }
    free(STEAL(scan->found));
    return result;
}

int manifest_scan_difference(const struct manifest *manifest, const char *tree,
                             const bool *suspects, struct manifest *difference, struct error *error)
{
    AUTO_WALK_CURSOR struct walk_cursor cursor = WALK_CURSOR_INIT;
    CLEANUP(scan_finish) struct scan scan = {.known = manifest, .tree = tree};
    scan.differs = xcalloc(manifest->count + 1, sizeof(bool));
    for (size_t index = 0; index < manifest->count; index++) {
        scan.differs[index] = suspects == NULL || suspects[index];
    }
    if (check_top(&scan, difference, error) < 0 || walk_cursor_open(&cursor, tree, error) < 0 ||
        parallel_run((manifest->count + BATCH - 1) / BATCH, check_batch, &scan, error) < 0 ||
        check_again(&scan, &cursor, difference, error) < 0) {
        return -1;
    }
    scan.top = cursor.top;
    while (scan.directories.count > 0) {
        if (list_depth(&scan, difference, error) < 0) {
            return -1;
        }
    }
    manifest_sort(difference);
    return 0;
}

int manifest_scan(const char *tree, struct manifest *manifest, struct error *error)
{
    return manifest_scan_difference(&(struct manifest){0}, tree, NULL, manifest, error);
}

int manifest_settle(const struct manifest *manifest, int probe, struct error *error)
{
    uint64_t newest = 0;
    for (size_t index = 0; index < manifest->count; index++) {
        uint64_t changed = manifest->entries[index].stamp.changed;
        newest = changed > newest ? changed : newest;
    }
    int64_t deadline = clock_monotonic_ms() + SETTLE_LIMIT_MS;
    while (clock_monotonic_ms() < deadline) {
        struct stat status;
        if (futimens(probe, NULL) < 0 || fstat(probe, &status) < 0) {
            return error_errno(error, "cannot read the file system's clock");
        }
        if (stamp_of(&status).changed > newest) {
            return 0;
        }
        nanosleep(&(struct timespec){.tv_nsec = SETTLE_STEP_NS}, NULL);
    }
    return error_set(error, "the file system's clock stands still or was set back; try again");
}
