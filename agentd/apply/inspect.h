/* What work must pass before anyone is asked about it. */
#pragma once

#include "agentd/apply/replay.h"
#include "common/policy/policy.h"

/* The size of all the files that work may add or rewrite, over all its commits. */
#define INSPECT_MAX_BYTES ((uint64_t)4 << 30)

struct inspect_rules {
    const struct strings *deny_read;
    const struct strings *deny_write;
    const struct policy *policy; /* To say where those are set; may be NULL. */
};

/*
 * Fails, saying why, if the working files or any commit touch a denied, hidden or .git path, or
 * name an object that is missing. `small` gets the ids of new files that could be git-lfs pointers.
 */
int inspect_work(const struct work *work, const struct replay *replay,
                 const struct inspect_rules *rules, struct strings *small, struct error *error);
