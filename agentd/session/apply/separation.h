/*
 * Parting the session's work from what the developer had not committed, which the copy also holds.
 * A commit of nothing but the developer's work lands in their name. From any other, their lines are
 * taken out. Where the session rewrote those lines, a commit in the developer's name goes first.
 */
#pragma once

#include "agentd/session/apply/replay.h"

/*
 * Sets each node's own tree, and the replay's lists of paths. It also points submodules at what
 * lands in them, so the repositories within `replay` must have been replayed. `top` holds those.
 */
int separation_run(const struct replay *top, struct replay *replay, const struct guard *guard,
                   struct error *error);
