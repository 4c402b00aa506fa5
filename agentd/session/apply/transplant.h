/*
 * Putting commits on parents that differ from those they had in the copy: the developer has moved
 * the branch, or part of the work has landed before. Each file is merged as git would merge it,
 * but renames are not followed.
 */
#pragma once

#include "agentd/session/apply/replay.h"

/* Sets the tree of each commit that a move needs. A conflict becomes the replay's obstacle. */
int transplant_run(struct replay *replay, struct error *error);
