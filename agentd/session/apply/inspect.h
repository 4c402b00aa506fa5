/* What work must pass before anyone is asked about it. */
#pragma once

#include "agentd/session/apply/replay.h"
#include "common/policy/policy.h"

/* The size of all the files that work may add or rewrite, over all its commits. */
#define INSPECT_MAX_BYTES ((uint64_t)4 << 30)

struct inspection {
    const struct work *work;
    const struct replay *replay;
    const struct changes *included;
    const struct policy *policy;
    bool as_files; /* The working files are to land as they are, and not as commits. */
};

/*
 * Refuses the work, saying why, if it changes a denied, hidden or .git path, or names an object
 * that is missing. Otherwise it copies the work's git-lfs objects into the quarantine.
 */
int inspect_work(const struct inspection *inspection, struct error *error);
