/*
 * Putting commits on parents that differ from those they had in the copy: the developer has moved
 * the branch, or part of the work has landed before. Each file is merged as git would merge it,
 * also if one side has renamed it.
 */
#pragma once

#include "agentd/session/apply/replay.h"

/* Sets the tree of each commit that a move needs. A conflict becomes the replay's obstacle. */
int transplant_run(struct replay *replay, const struct guard *guard, struct error *error);
