/*
 * The files in which an earlier start found no key, so that each version is read once. A version
 * is known by its inode and its change time, which nobody can set.
 */
#pragma once

#include "common/base/buffer.h"

#include <sys/stat.h>

struct checked_files {
    struct buffer earlier; /* Sorted. */
    struct buffer now;
};

/* A file that is absent or damaged only costs time. */
void checked_files_load(struct checked_files *checked, const char *path);

bool checked_files_hold(const struct checked_files *checked, const struct stat *status);

/* Whatever is not added again is forgotten. */
void checked_files_add(struct checked_files *checked, const struct stat *status);

/* Does nothing if the file cannot be written. */
void checked_files_save(struct checked_files *checked, const char *path);

void checked_files_finish(struct checked_files *checked);
