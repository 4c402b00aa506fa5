/* Limits through cgroup v2, where the machine delegates it. */
#pragma once

#include "sandbox/sandbox.h"

/*
 * Moves a process into a new group with these limits, and returns the group's directory. NULL if
 * there is no limit to set or no delegation, in which case nothing has changed.
 */
char *cgroup_create(const struct plan_limits *limits, pid_t member);

/* How often each limit has struck. */
struct cgroup_events {
    int64_t memory;
    int64_t processes;
};

/* Zeroes for a NULL group. */
struct cgroup_events cgroup_read_events(const char *group);

/* Removes an emptied group and frees its name. Takes NULL. */
void cgroup_destroy(char *group);
