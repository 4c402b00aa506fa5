#include "agentd/session/workspace/project_listing.h"

#include "agentd/session/workspace/walk.h"
#include "common/base/parallel.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct directory {
    const char *path;
    struct project_scan_entry *entries;
    size_t count;
    size_t first_below; /* Its subdirectories follow one another from this index. */
};

/* Directories are listed a depth at a time, so that those of one depth can be shared out. */
struct listing {
    int top;
    uid_t user;
    struct directory *directories;
    size_t count;
    size_t first_unlisted;
};

static void listing_finish(struct listing *listing)
{
    for (size_t index = 0; index < listing->count; index++) {
        const struct directory *directory = &listing->directories[index];
        for (size_t entry = 0; entry < directory->count; entry++) {
            free(directory->entries[entry].path);
        }
        free(directory->entries);
    }
    free(listing->directories);
}

static bool is_readable(const struct walk_entry *entry, uid_t user)
{
    mode_t mode = entry->status.st_mode;
    mode_t needed = S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if (S_ISLNK(mode) || (entry->status.st_uid == user && (mode & needed) == needed)) {
        return true;
    }
    return faccessat(entry->directory, entry->name, S_ISDIR(mode) ? R_OK | X_OK : R_OK, 0) == 0;
}

static bool is_entered(const struct project_scan_entry *entry)
{
    return S_ISDIR(entry->status.st_mode) && !entry->unreadable &&
           !text_equal(path_base(entry->path), ".git");
}

struct visit {
    struct directory *directory;
    uid_t user;
};

static int add_entry(void *context, const struct walk_entry *found, struct error *error)
{
    (void)error;
    const struct visit *visit = context;
    mode_t mode = found->status.st_mode;
    if (S_ISDIR(mode) || S_ISREG(mode) || S_ISLNK(mode)) {
        *ARRAY_PUSH(visit->directory->entries, visit->directory->count) =
            (struct project_scan_entry){
                .path = xstrdup(found->path),
                .status = found->status,
                .unreadable = !is_readable(found, visit->user),
            };
    }
    return WALK_ON;
}

static int list_directory(void *context, size_t index, struct error *error)
{
    const struct listing *listing = context;
    struct directory *directory = &listing->directories[listing->first_unlisted + index];
    return walk_level(listing->top, directory->path, add_entry,
                      &(struct visit){directory, listing->user}, error);
}

static void add_subdirectories(struct listing *listing, size_t index)
{
    listing->directories[index].first_below = listing->count;
    const struct directory directory = listing->directories[index];
    for (size_t entry = 0; entry < directory.count; entry++) {
        if (is_entered(&directory.entries[entry])) {
            ARRAY_PUSH(listing->directories, listing->count)->path = directory.entries[entry].path;
        }
    }
}

static void move_to_scan(struct listing *listing, size_t index, size_t parent,
                         struct project_scan *scan)
{
    struct directory *directory = &listing->directories[index];
    size_t below = directory->first_below;
    for (size_t entry = 0; entry < directory->count; entry++) {
        struct project_scan_entry *moved = &scan->entries[scan->count++];
        *moved = directory->entries[entry];
        moved->parent = parent;
        if (is_entered(moved)) {
            move_to_scan(listing, below++, scan->count - 1, scan);
        }
    }
    directory->count = 0;
}

int project_listing_take(struct project_scan *scan, struct error *error)
{
    AUTO_WALK_CURSOR struct walk_cursor cursor = WALK_CURSOR_INIT;
    if (walk_cursor_open(&cursor, scan->root, error) < 0) {
        return -1;
    }
    CLEANUP(listing_finish) struct listing listing = {.top = cursor.top, .user = geteuid()};
    size_t total = 0;
    ARRAY_PUSH(listing.directories, listing.count)->path = "";
    while (listing.first_unlisted < listing.count) {
        size_t end = listing.count;
        if (parallel_run(end - listing.first_unlisted, list_directory, &listing, error) < 0) {
            return -1;
        }
        for (; listing.first_unlisted < end; listing.first_unlisted++) {
            total += listing.directories[listing.first_unlisted].count;
            add_subdirectories(&listing, listing.first_unlisted);
        }
    }
    scan->entries = xcalloc(total + 1, sizeof(*scan->entries));
    move_to_scan(&listing, 0, PROJECT_SCAN_NONE, scan);
    return 0;
}
