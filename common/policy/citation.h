/*
 * For a refusal that comes from a setting and not from a rule: sentences that name the setting, its
 * file and line, and who can change it. Where several layers agree, they name the one that is
 * hardest to change. They may hold untrusted text.
 */
#pragma once

#include "common/policy/policy.h"

/*
 * For the number in force under a name such as "budget.max_cost". A percentage is of `whole`, and
 * an enumeration counts as its number.
 */
NEVER_NULL char *policy_cite_setting(const struct policy *policy, const char *name, double in_force,
                                     uint64_t whole);

/* For the pattern of "deny_read" or "deny_write" that covers a path, in any case. NULL if none. */
char *policy_cite_path(const struct policy *policy, const char *name, const char *path);

/* Whether the project could not show this path by changing its own lists. */
bool policy_ceiling_hides(const struct policy *policy, const char *path);

/* Adds policy_cite_setting to a recorded error. Returns -1. */
int policy_blame_setting(const struct policy *policy, const char *name, double in_force,
                         struct error *error);
