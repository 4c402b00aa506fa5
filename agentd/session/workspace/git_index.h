/* The index that a copy starts with: the developer's own, in a private git directory. */
#pragma once

#include "agentd/session/workspace/hidden_blobs.h"

/* Writes the repository's index as it was read. */
int git_index_copy(const struct repository *repository, const char *directory, struct error *error);

/* Copies the index of one git directory of ours, if it has any, to another. */
int git_index_duplicate(const char *original, const char *directory, struct error *error);

/*
 * Makes the index of `git` one plain file that any program can read, in which hidden and unreadable
 * files look unchanged. Only with `keeps_staged` does a hidden file keep a version other than
 * HEAD's.
 */
int git_index_adjust(const struct hidden_blobs_request *request, const struct hidden_blobs *hidden,
                     bool keeps_staged, struct error *error);
