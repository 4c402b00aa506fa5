/* The contents behind git-lfs pointers that a session made. */
#pragma once

#include "agentd/session/apply/work.h"

/*
 * Copies into the quarantine what the pointers among `blobs` name, where the session left it and
 * it has the right hash. Nothing else is taken from the session's git directories.
 */
int lfs_collect(const struct work *work, const struct strings *blobs, struct error *error);

/* Copies to a git directory the objects in the quarantine that it lacks. */
int lfs_copy(const struct work *work, const char *git_directory, struct error *error);

/* Makes git-lfs use only what is stored here. A pointer to anything else stays a pointer. */
void lfs_stay_local(struct git *git);
