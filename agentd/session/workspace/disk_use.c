#include "agentd/session/workspace/disk_use.h"

#include "agentd/session/workspace/walk.h"

#include <unistd.h>

enum { STAT_BLOCK = 512, USUAL_BLOCK = 4096 };

static uint64_t share_of(const struct stat *status)
{
    uint64_t bytes = (uint64_t)status->st_blocks * STAT_BLOCK;
    return S_ISDIR(status->st_mode) || status->st_nlink == 0 ? bytes : bytes / status->st_nlink;
}

static int add_entry(void *context, const struct walk_entry *entry, struct error *error)
{
    (void)error;
    *(uint64_t *)context += share_of(&entry->status);
    return S_ISDIR(entry->status.st_mode) && entry->depth < WALK_MAX_DEPTH &&
                   faccessat(entry->directory, entry->name, R_OK | X_OK, 0) == 0
               ? WALK_ENTER
               : WALK_ON;
}

uint64_t disk_use_measure(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0) {
        return 0;
    }
    uint64_t bytes = share_of(&status);
    walk_tree(path, add_entry, &bytes, &(struct error){0});
    return bytes;
}

uint64_t disk_use_estimate(const struct manifest *manifest, const struct strings *only)
{
    uint64_t bytes = 0;
    for (size_t index = 0; index < manifest->count; index++) {
        const struct manifest_entry *entry = &manifest->entries[index];
        if (only == NULL || walk_list_covers(only, entry->path)) {
            bytes += (entry->stamp.size + USUAL_BLOCK - 1) / USUAL_BLOCK * USUAL_BLOCK;
        }
    }
    return bytes;
}

char *disk_use_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double number = (double)bytes;
    size_t power = 0;
    for (; number >= 1024 && power + 1 < ARRAY_LENGTH(units); power++) {
        number /= 1024;
    }
    return xasprintf("%.*f %s", power > 1 && number < 10 ? 1 : 0, number, units[power]);
}
