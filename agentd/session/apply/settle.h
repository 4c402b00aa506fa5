/* Holding each move against what its ref is in the real repository now. */
#pragma once

#include "agentd/session/apply/replay.h"

/*
 * Drops the moves that change nothing, and says of each other whether it rewrites. Where the
 * developer has moved a branch since, it grafts the work on if it may, or else sets an obstacle.
 */
int settle_moves(struct replay *replay, bool may_graft, struct error *error);

/* After the transplant: passes over the commits that came out empty, and drops idle moves. */
int settle_tips(struct replay *replay, struct error *error);
