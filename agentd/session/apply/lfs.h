/* The contents behind git-lfs pointers that a session made. */
#pragma once

#include "agentd/session/apply/real_git.h"
#include "agentd/session/apply/work.h"

/*
 * Copies into the quarantine what the pointers among `blobs` name, where the session left it and
 * it has the right hash. Nothing else is taken from the session's git directories.
 */
int lfs_collect(const struct work *work, const struct strings *blobs, struct error *error);

/* Copies the objects in a quarantine to where the developer's git-lfs stores its own. */
int lfs_copy(const char *quarantine, const struct real_git *real, struct error *error);

/*
 * Refuses the work if a file below `directory`, which the developer's git has just written, has the
 * contents of a hidden git-lfs file. Whoever knows its hash can spell a pointer to it in many ways.
 */
int lfs_refuse_hidden(const struct baseline *baseline, const char *quarantine,
                      const struct real_git *real, const char *directory, struct error *error);

/* Makes git-lfs use only what is stored here. A pointer to anything else stays a pointer. */
void lfs_stay_local(struct git *git);
