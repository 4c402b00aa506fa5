/* Keeping git from writing to paths of a copy, while its commits still carry them. */
#pragma once

#include "common/base/file.h"

/* Appends a line that matches one path, for a sparse checkout or a list of ignore rules. */
void sparse_checkout_append_pattern(struct buffer *patterns, const char *path);

/*
 * Makes a git directory of ours a sparse checkout without `paths`, which may be directories. If it
 * `is_sparse` already, what it left out stays out.
 */
int sparse_checkout_exclude(const char *git_directory, bool is_sparse, const struct strings *paths,
                            struct error *error);

/* Ignores `paths` too, for files that stay in the working tree after a commit has deleted them. */
int sparse_checkout_ignore(const char *git_directory, const struct strings *paths,
                           struct error *error);
