#include "agentd/session/workspace/large_files.h"

#include "agentd/session/workspace/manifest.h"
#include "agentd/session/workspace/sparse_checkout.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/statvfs.h>

enum { BLOCK_BYTES = 512, LINKED_BYTES = 256 << 10, MOST_NAMED = 8 };

struct size {
    int64_t bytes;
    int64_t entries;
};

/* Holes take no room. */
static void size_add(struct size *size, const struct stat *status)
{
    size->bytes += status->st_blocks * BLOCK_BYTES;
    size->entries++;
}

/* Whether a copy of the first large ignored file would share its blocks, and so take no room. */
static bool can_share_blocks(const struct project_scan *scan, const struct store *store)
{
    for (size_t index = 0; index < scan->count; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if (entry->ignored != PROJECT_SCAN_NONE && S_ISREG(entry->status.st_mode) &&
            entry->status.st_size > LINKED_BYTES && !entry->unreadable) {
            AUTO_FREE char *path = path_join(scan->root, entry->path);
            AUTO_CLOSE int source = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
            AUTO_CLOSE int target = open(store->directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
            struct file_clone_range start = {.src_fd = source, .src_length = LINKED_BYTES};
            return ioctl(target, FICLONERANGE, &start) == 0;
        }
    }
    return false;
}

/* A copy's own files count as room, or each start would undo the last one's choice. */
static struct size find_limit(const struct project_scan *scan, const struct store *store)
{
    struct size limit = {LARGE_IGNORED_BYTES, LARGE_IGNORED_ENTRIES};
    struct statvfs disk;
    if (statvfs(store->directory, &disk) < 0) {
        return limit;
    }
    struct size room = {(int64_t)(disk.f_bavail * disk.f_frsize), (int64_t)disk.f_favail};
    bool counts_entries = disk.f_files > 0;
    AUTO_FREE char *path = store_path(store, STORE_MANIFEST);
    AUTO_MANIFEST struct manifest held = {0};
    if (room.bytes / 2 < limit.bytes || (counts_entries && room.entries / 2 < limit.entries)) {
        manifest_read(path, &held, &(struct error){0});
    }
    for (size_t index = 0; held.count > 0 && index < scan->count; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if (entry->ignored != PROJECT_SCAN_NONE && manifest_find(&held, entry->path) != NULL) {
            size_add(&room, &entry->status);
        }
    }
    limit.bytes = MIN(limit.bytes, room.bytes / 2);
    limit.entries = counts_entries ? MIN(limit.entries, room.entries / 2) : limit.entries;
    return limit;
}

struct directory {
    struct project_scan_entry *entry;
    struct size size;
    double share; /* Of the limit that it uses more of. */
};

/* A file with several names is copied once. Only large files are worth the search. */
static bool is_counted(void **counted, const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_nlink > 1 && status->st_size > LINKED_BYTES &&
           *(const struct stat **)memory_required(tsearch(status, counted, stamp_compare_files)) !=
               status;
}

static void keep_key(void *key)
{
    (void)key;
}

static int compare_shares(const void *left_pointer, const void *right_pointer)
{
    const struct directory *left = left_pointer;
    const struct directory *right = right_pointer;
    if (left->share != right->share) {
        return left->share < right->share ? -1 : 1;
    }
    return strcmp(left->entry->path, right->entry->path);
}

void large_files_leave_out(struct project_scan *scan, const struct store *store)
{
    AUTO_FREE struct directory *directories = NULL;
    size_t count = 0;
    void *counted = NULL;
    int64_t bytes = 0;
    for (size_t index = 0; index < scan->count; index++) {
        struct project_scan_entry *entry = &scan->entries[index];
        if (entry->ignored == index) {
            ARRAY_PUSH(directories, count)->entry = entry;
        } else if (entry->ignored != PROJECT_SCAN_NONE && count > 0 &&
                   !is_counted(&counted, &entry->status)) {
            size_add(&directories[count - 1].size, &entry->status);
            bytes += entry->status.st_blocks * BLOCK_BYTES;
        }
    }
    tdestroy(counted, keep_key);
    if (count == 0) {
        return;
    }
    struct size left = find_limit(scan, store);
    if (bytes > left.bytes && can_share_blocks(scan, store)) {
        left.bytes = bytes;
    }
    for (struct directory *next = directories; next < directories + count; next++) {
        next->share = MAX((double)next->size.bytes / (double)(left.bytes + 1),
                          (double)next->size.entries / (double)(left.entries + 1));
    }
    qsort(directories, count, sizeof(*directories), compare_shares);
    for (const struct directory *next = directories; next < directories + count; next++) {
        if (next->size.bytes <= left.bytes && next->size.entries <= left.entries) {
            left.bytes -= next->size.bytes;
            left.entries -= next->size.entries;
            continue;
        }
        /* A directory "out" may hold results that must not expire, but more often it is a build's.
         */
        next->entry->emptied =
            next->entry->built == BUILD_OUTPUT || text_equal(path_base(next->entry->path), "out");
        next->entry->overlaid = !next->entry->emptied;
    }
}

void large_files_ignore(struct project_scan *scan)
{
    for (size_t index = 0; index < scan->count; index++) {
        struct project_scan_entry *entry = &scan->entries[index];
        const char *inner = entry->path;
        if (!S_ISREG(entry->status.st_mode) || entry->status.st_size <= LARGE_UNTRACKED_BYTES ||
            entry->tracked || entry->is_ignored || !project_scan_is_copied(scan, entry)) {
            continue;
        }
        struct repository *repository = project_scan_holder(scan, &inner);
        if (repository != NULL) {
            buffer_append_byte(&repository->exclude, '\n');
            sparse_checkout_append_pattern(&repository->exclude, inner);
            entry->too_large_for_git = true;
        }
    }
}

static void add_line(struct strings *lines, const char *opening, const struct strings *paths)
{
    AUTO_STRINGS struct strings named = {0};
    for (size_t index = 0; index < paths->count && index < MOST_NAMED; index++) {
        AUTO_FREE char *safe = text_safe(paths->items[index]);
        strings_add(&named, safe);
    }
    if (paths->count > MOST_NAMED) {
        strings_addf(&named, "and %zu more", paths->count - MOST_NAMED);
    }
    AUTO_FREE char *list = strings_join(&named, ", ");
    if (named.count > 0) {
        strings_addf(lines, "%s: %s", opening, list);
    }
}

void large_files_describe(const struct project_scan *scan, struct strings *lines)
{
    AUTO_STRINGS struct strings emptied = {0};
    AUTO_STRINGS struct strings overlaid = {0};
    AUTO_STRINGS struct strings ignored = {0};
    for (size_t index = 0; index < scan->count; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if (!entry->hidden && (entry->emptied || entry->overlaid)) {
            strings_addf(entry->emptied ? &emptied : &overlaid, "%s/", entry->path);
        } else if (entry->too_large_for_git) {
            strings_add(&ignored, entry->path);
        }
    }
    add_line(lines, "too large to copy, so the session starts with this empty", &emptied);
    add_line(lines, "too large to copy, so the session sees your later changes to this", &overlaid);
    add_line(lines, "untracked and over 100 MiB, so git in the session ignores this", &ignored);
}
