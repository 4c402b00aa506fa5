/*
 * Telling whether a file has changed without reading it. Nobody can set a file's change time, so a
 * file whose stamp is the same has not been touched.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* `{0}` stands for no file. Times are in nanoseconds, and may wrap. */
struct stamp {
    uint64_t mode;
    uint64_t inode;
    uint64_t size;
    uint64_t modified;
    uint64_t changed;
};

struct stamp stamp_of(const struct stat *status);
bool stamp_equal(struct stamp left, struct stamp right);

/* Orders two `struct stat`, so that the names of one file are equal. */
int stamp_compare_files(const void *left, const void *right);

/* Whether its last change was so long before `now` that any later one must give a new stamp. */
bool stamp_is_settled(const struct stat *status, struct timespec now);
