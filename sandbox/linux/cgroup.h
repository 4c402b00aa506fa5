/* Limits through cgroup v2, where the machine delegates it. */
#pragma once

#include "sandbox/sandbox.h"

/* The directory of this process's group, or NULL. */
char *cgroup_find_own(void);

/*
 * Moves a process from `own` into a new group, which holds the process limit and backs the sampled
 * memory limit, and returns the group's directory. NULL if there is no limit to set, no delegation,
 * or a limit on `own` that the move would lift. Then nothing has changed.
 */
char *cgroup_create(const char *own, const struct plan_limits *limits, pid_t member);

/* How often each limit has struck. */
struct cgroup_events {
    int64_t memory;
    int64_t processes;
};

/* Zeroes for a NULL group. */
struct cgroup_events cgroup_read_events(const char *group);

/* Removes an emptied group and frees its name. Takes NULL. */
void cgroup_destroy(char *group);
