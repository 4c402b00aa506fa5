#include "sandbox/linux/disk.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum {
    FILE_BYTES = 4096, /* The least that a file counts as, since inodes run out too. */
    MOST_RESERVED_BYTES = 1 << 30,
    MOST_RESERVED_FILES = 1 << 16,
    MOST_DEPTH = 512,
    FILES_BETWEEN_SAMPLES = 4096,
};

struct walk {
    struct disk *disk;
    uint64_t mount;
    bool was_low;
    unsigned files;
    int64_t made;    /* The size of the files that were made since the start. */
    int64_t changed; /* And of older ones that were changed, and may or may not have grown. */
    bool is_partial;
};

bool disk_sample(struct disk *disk)
{
    struct statfs status;
    if (disk->place_count == 0 || fstatfs(disk->places[0], &status) < 0) {
        return false;
    }
    int64_t bytes = (int64_t)status.f_bavail * status.f_frsize;
    int64_t files = (int64_t)MIN(status.f_ffree, INT64_MAX / FILE_BYTES / 4);
    int64_t lost = MAX(disk->free_bytes - bytes, (disk->free_files - files) * FILE_BYTES);
    disk->at_most += MAX(lost, 0);
    disk->free_bytes = bytes;
    disk->free_files = files;
    disk->is_low = bytes < disk->reserved_bytes || files < disk->reserved_files;
    return lost > 0;
}

int disk_init(struct disk *disk, const struct sandbox_plan *plan, const struct source *sources,
              struct error *error)
{
    *disk = (struct disk){.since_ms = plan->limits.disk_since_ms};
    for (size_t index = 0; index < plan->entry_count; index++) {
        const struct plan_entry *entry = &plan->entries[index];
        int source = entry->kind == PLAN_WRITE ? sources[index].tree : sources[index].scratch;
        if (source >= 0 && entry->kind != PLAN_OVERLAY &&
            (*ARRAY_PUSH(disk->places, disk->place_count) = fcntl(source, F_DUPFD_CLOEXEC, 0)) <
                0) {
            return error_errno(error, "cannot watch the size of %s", entry->target);
        }
    }
    disk_sample(disk);
    disk->since_ms = disk->since_ms > 0 ? disk->since_ms : clock_now_ms();
    disk->free_at_start = MAX(plan->limits.disk_free_bytes, disk->free_bytes);
    disk->at_most = disk->free_at_start - disk->free_bytes;
    disk->reserved_bytes = MIN(disk->free_at_start / 4, MOST_RESERVED_BYTES);
    disk->reserved_files = MIN(disk->free_files / 4, MOST_RESERVED_FILES);
    return 0;
}

static bool is_recent(const struct walk *walk, struct statx_timestamp time)
{
    return time.tv_sec * 1000 + time.tv_nsec / 1000000 >= walk->disk->since_ms;
}

static void add_file(struct walk *walk, const struct statx *status)
{
    int64_t names = S_ISDIR(status->stx_mode) ? 1 : MAX(status->stx_nlink, 1);
    int64_t bytes = MAX((int64_t)status->stx_blocks * 512, FILE_BYTES) / names;
    if ((status->stx_mask & STATX_BTIME) != 0 && is_recent(walk, status->stx_btime)) {
        walk->made += bytes;
    } else if (is_recent(walk, status->stx_ctime)) {
        walk->changed += bytes;
    }
}

/* Calls write on while we count, so the count is cut short if they reach the reserve. */
static bool must_stop(struct walk *walk)
{
    if (++walk->files % FILES_BETWEEN_SAMPLES == 0) {
        disk_sample(walk->disk);
    }
    return walk->disk->is_low && !walk->was_low;
}

/* The helper's capabilities open a directory of any mode. */
static void add_directory(struct walk *walk, int parent, const char *name, int depth)
{
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd >= 0 && depth < MOST_DEPTH ? fdopendir(fd) : NULL;
    if (directory == NULL) {
        walk->is_partial |= fd >= 0 || (errno != ENOENT && errno != ENOTDIR);
        return;
    }
    int here = fd_steal(&fd);
    const struct dirent *entry = NULL;
    while (!must_stop(walk) && (entry = readdir(directory)) != NULL) {
        struct statx status;
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..") ||
            statx(here, entry->d_name, AT_SYMLINK_NOFOLLOW,
                  STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, &status) < 0 ||
            status.stx_mnt_id != walk->mount) {
            continue;
        }
        add_file(walk, &status);
        if (S_ISDIR(status.stx_mode)) {
            add_directory(walk, here, entry->d_name, depth + 1);
        }
    }
    closedir(directory);
}

void disk_measure(struct disk *disk, int64_t unlinked_bytes)
{
    struct walk walk = {.disk = disk, .was_low = disk->is_low, .made = unlinked_bytes};
    disk->at_most = 0;
    for (size_t index = 0; index < disk->place_count; index++) {
        struct statx status = {0};
        statx(disk->places[index], "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_MNT_ID, &status);
        walk.mount = status.stx_mnt_id;
        if (S_ISDIR(status.stx_mode)) {
            add_directory(&walk, disk->places[index], ".", 0);
        } else {
            add_file(&walk, &status);
        }
    }
    /* Old files, and what we could not count, grew by no more than the file system has lost. */
    int64_t lost = disk->free_at_start - disk->free_bytes;
    disk->used = MAX(walk.made, walk.is_partial ? lost : MIN(walk.made + walk.changed, lost));
    disk->at_most += disk->used;
}
