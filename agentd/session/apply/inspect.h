/* What work must pass before anyone is asked about it. */
#pragma once

#include "agentd/session/apply/replay.h"
#include "common/policy/policy.h"

/* The size of all the files that work may add or rewrite, over all its commits. */
#define INSPECT_MAX_BYTES ((uint64_t)4 << 30)

/*
 * Fails, saying why, if the working files, `included` or any commit touch a denied, hidden or .git
 * path, or name an object that is missing. `small` gets the ids of new files that could be git-lfs
 * pointers.
 */
int inspect_work(const struct work *work, const struct replay *replay,
                 const struct changes *included, const struct policy *policy, struct strings *small,
                 struct error *error);
