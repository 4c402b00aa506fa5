/*
 * Putting mounts into a tree that is being built. Each `path` is taken below the directory `root`,
 * through no link, and is made if it is absent. All return -1 and set errno.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Opens a path as O_PATH. */
int tree_open(int root, const char *path, bool is_directory);

/* Takes -1 for `mount` too, and keeps its errno, so that a failure to make it needs no check. */
int tree_attach(int root, int mount, const char *path);

/* These two take the arguments of kernel_new_mount and of kernel_clone_tree. */
int tree_attach_new(int root, const char *type, const char *const *options, unsigned attributes,
                    const char *path);
int tree_attach_clone(int root, int directory, const char *source, uint64_t attributes,
                      const char *path);
