/* Files and descriptors. Every descriptor opened here is close-on-exec; errors name the path. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/strings.h"

#include <sys/types.h>

#define AUTO_CLOSE CLEANUP(fd_close)

/* Closes `*fd` unless it is negative, and sets it to -1. Leaves errno alone. */
void fd_close(int *fd);

/* Moves a descriptor out of a variable and leaves -1. */
int fd_steal(int *fd);

/* Appends everything up to end of file. More than `limit` bytes is an error (EFBIG). */
int fd_read_all(int fd, size_t limit, struct buffer *out, struct error *error);

/* Writes everything, waiting if the descriptor is non-blocking. */
int fd_write_all(int fd, const void *bytes, size_t length, struct error *error);

/* Appends a whole file of at most `limit` bytes. `error->number` is ENOENT if it is absent. */
int file_read(const char *path, size_t limit, struct buffer *out, struct error *error);

/* Replaces a file durably: after a crash it holds either the old bytes or all the new ones. */
int file_replace(const char *path, const void *bytes, size_t length, mode_t mode,
                 struct error *error);

/* As file_replace, but fails with EEXIST instead of replacing anything. */
int file_create(const char *path, const void *bytes, size_t length, mode_t mode,
                struct error *error);

/* Whether anything has this name, a dangling link included. */
bool file_exists(const char *path);

/*
 * Takes an exclusive lock on a file, made if absent, and returns the descriptor that holds it.
 * Without `wait`, a lock held elsewhere fails with EWOULDBLOCK.
 */
int file_lock(const char *path, bool wait, struct error *error);

/* Makes a directory and any missing parents. An existing directory is no error. */
int directory_make(const char *path, mode_t mode, struct error *error);

/* Makes a directory's entries durable. */
int directory_sync(const char *path, struct error *error);

/* Adds the names in a directory, without "." and "..", and sorts the list. */
int directory_list(const char *path, struct strings *names, struct error *error);
int directory_list_fd(int directory, struct strings *names, struct error *error);

/* Removes a file or a tree of any depth and modes, following no link. Absence is no error. */
int tree_remove(const char *path, struct error *error);
int tree_remove_at(int directory, const char *name, struct error *error);
