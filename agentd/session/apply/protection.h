/*
 * The rule for guarded paths in commits. The agent never changes one, but the developer's own
 * change may come in: between a commit and each of its parents, and between the old and new tips of
 * a rewritten ref, such a path may differ only as merging a known commit would make it differ.
 */
#pragma once

#include "agentd/session/apply/guard.h"
#include "agentd/session/apply/replay.h"

/* Refuses the work if one repository's commits or moves break that rule. `top` holds them all. */
int protection_check(const struct replay *top, struct replay *replay, const struct guard *guard,
                     struct error *error);
