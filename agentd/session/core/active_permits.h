/*
 * What a session is still using of all that it was permitted: its sandbox's features, its models
 * and its running calls with their secrets. Like the seal, it is computed from the events alone. It
 * does no I/O and no locking.
 */
#pragma once

#include "common/policy/policy.h"

struct active_permits;

/* Borrows both paths: the project's root, and the directory that the user stands in. */
NEVER_NULL struct active_permits *active_permits_create(const char *root, const char *directory);

/* Takes in an event of the session or of a subagent, in the order of recording. */
void active_permits_add(struct active_permits *permits, const cJSON *event);

/*
 * The action of something in use that `policy` treats more narrowly than it was decided, with the
 * verdict that does so; or NULL.
 */
const char *active_permits_find_lost(const struct active_permits *permits,
                                     const struct policy *policy, struct policy_verdict *verdict);

/* Takes NULL. */
void active_permits_destroy(struct active_permits *permits);
