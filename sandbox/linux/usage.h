/* Limits without a control group: rlimits, and sampling for what rlimits cannot see. */
#pragma once

#include "sandbox/sandbox.h"

enum { USAGE_SAMPLE_MS = 100 };

/* Sets the rlimits of a call. They count per user namespace, so this comes after entering it. */
int usage_limit(const struct plan_limits *limits, struct error *error);

/* The most that a call was seen to use. */
struct usage {
    int64_t threads;
    int64_t memory_bytes;
};

/* Raises `peak` to what the other processes of this PID namespace use now. */
void usage_sample(const struct plan_limits *limits, struct usage *peak);

/* For a command that failed: the limit it was up against, or ENDED_BY_ITSELF. */
enum sandbox_ending usage_blame(const struct plan_limits *limits, const struct usage *peak);
