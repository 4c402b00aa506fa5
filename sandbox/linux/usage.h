/* What a call uses, as its init sees it, and the rlimits that it runs under. */
#pragma once

#include "sandbox/sandbox.h"

enum { USAGE_SAMPLE_MS = 100 }; /* The longest time between two reports. */

/* Sets the rlimits of a call. They count per user namespace, so this comes after entering it. */
int usage_limit(const struct plan_limits *limits, struct error *error);

/* Sizes are in bytes. */
struct usage {
    int64_t threads;
    int64_t memory_at_most; /* A page that processes share counts for each of them. */
    int64_t memory;         /* There it counts once. 0 unless the sample was exact. */
    int64_t unlinked;       /* Open files on disk that have no name. */
    int64_t written;        /* To a disk, since the call began. */
};

/* Samples the other processes of this PID namespace. `exact` costs a walk of every page table. */
struct usage usage_sample(bool exact);

/* What the whole machine's programs hold, which is cheap to read. */
int64_t usage_of_machine(void);

/* Whether a process's descriptor is for a file in memory: a memfd, or one in the scratch space. */
bool usage_is_in_memory(pid_t pid, int fd);

/* `{0}` before the first sample. */
struct usage_sleep {
    int64_t switches;
    int64_t since_ms;
};

/*
 * Takes a sample, and says whether no other thread of this PID namespace has run, wanted to run or
 * waited for a disk over the last two seconds. A busy machine does not look like that.
 */
bool usage_has_stalled(struct usage_sleep *sleep);

/* For a command that failed: the limit that only fails a system call and that it was up against, or
 * ENDED_BY_ITSELF. */
enum sandbox_ending usage_blame(const struct plan_limits *limits, int64_t most_threads);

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
