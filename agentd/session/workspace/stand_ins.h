/*
 * Keeping git at work in a copy that lacks the blobs of hidden files. Each has a stand-in to be
 * read in its place, and a sparse checkout keeps their paths out of the working tree, so that git
 * never writes a stand-in there and commits keep the real ids.
 */
#pragma once

#include "agentd/session/workspace/hidden_blobs.h"

/* In a repository's directory of STORE_OBJECTS. Git on the host must never read these objects. */
#define STAND_INS "stand-ins"

/* Fills STAND_INS in `objects`, and adds to `refs` a replacement for each of `ids`. */
int stand_ins_write(const char *private_directory, const char *objects, const struct strings *ids,
                    struct git_refs *refs, struct error *error);

/* Makes a git directory of ours a sparse checkout without `paths`, or any that it had left out. */
int stand_ins_exclude(const struct project_scan *scan, const struct repository *repository,
                      const struct strings *paths, const char *git_directory, struct error *error);
