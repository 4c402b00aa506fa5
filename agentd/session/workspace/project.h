/* Where a project begins, and where its repository is. Nothing here starts a process. */
#pragma once

#include "common/base/error.h"
#include "common/base/strings.h"

/* Whether `directory` is the top of a git working tree, in any layout. */
bool project_has_git(const char *directory);

/*
 * The root of the project that holds `directory`: git's top level, or else the directory itself,
 * with links resolved. It refuses nothing.
 */
int project_find_root(const char *directory, char **root, struct error *error);

/*
 * Whether an agent could decide what is at `path`: it is relative, or passes through a project that
 * project_find_root has found in this process.
 */
bool project_owns(const char *path);

/*
 * Refuses a root that holds the home directory, or overlaps chock's state or any of
 * `own_directories`, which may be NULL.
 */
int project_check_root(const char *root, const struct strings *own_directories,
                       struct error *error);
