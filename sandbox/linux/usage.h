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

/* `{0}` before the first sample. */
struct usage_sleep {
    int64_t switches;
    int samples;
};

/*
 * Takes a sample, and says whether no other thread of this PID namespace has run, wanted to run or
 * waited for a disk over the last two seconds of them. A busy machine does not look like that.
 */
bool usage_has_stalled(struct usage_sleep *sleep);

/* For a command that failed: the limit it was up against, or ENDED_BY_ITSELF. */
enum sandbox_ending usage_blame(const struct plan_limits *limits, const struct usage *peak);

/*
 * When memory runs out, the kernel must end the command and not the processes that watch it. The
 * init raises its own score for the command to inherit, and then takes the old one back.
 */
struct oom_score {
    int fd;
    char original[16];
};

/* Call it while no other process is in the PID namespace, and before Landlock. */
int usage_open_oom_score(struct oom_score *score, struct error *error);
void usage_raise_oom_score(const struct oom_score *score);

/* Also closes it. */
void usage_restore_oom_score(struct oom_score *score);
