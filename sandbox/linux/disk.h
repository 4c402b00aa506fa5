/*
 * How much disk a sandbox has taken. An unprivileged user has no quotas, and adding files up is
 * slow. So we follow the free space, which is cheap and gives a bound, and add files up only when
 * that bound is near the limit. Only the sum shows whether the space went to us or to someone else.
 */
#pragma once

#include "sandbox/linux/sources.h"

struct disk {
    int *places; /* The directories that calls can write. They share one file system. */
    size_t place_count;
    int64_t since_ms;
    int64_t free_at_start;

    int64_t free_bytes;
    int64_t free_files;
    int64_t reserved_bytes; /* What stays free for the log, the work and the rest of the machine. */
    int64_t reserved_files;
    bool is_low; /* The reserve has been reached. */

    int64_t used;    /* As of the last disk_measure. */
    int64_t at_most; /* That, and all that may have been added since. */
};

/* Keeps hold of the plan's writable directories, for as long as the process lasts. */
int disk_init(struct disk *disk, const struct sandbox_plan *plan, const struct source *sources,
              struct error *error);

/* Reads the free space, and returns whether it has fallen. */
bool disk_sample(struct disk *disk);

/* Sets `used`, given the size of the files that calls hold open and that have no name. */
void disk_measure(struct disk *disk, int64_t unlinked_bytes);
