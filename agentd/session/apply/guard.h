/* The paths that work may not change: denied, hidden, or named like .git. No I/O after creation. */
#pragma once

#include "agentd/session/apply/work.h"
#include "common/policy/policy.h"

struct guard;

#define AUTO_GUARD CLEANUP(guard_release)

/* It borrows both. Without a policy (NULL) it knows only what was hidden from the copy. */
NEVER_NULL struct guard *guard_create(const struct work *work, const struct policy *policy);

/* Fails, saying why, if a path from the project's root is such a one. */
int guard_check_path(const struct guard *guard, const char *path, bool is_directory,
                     struct error *error);

/* The same for a change in one of the work's repositories, and for a link that it makes. */
int guard_check(const struct guard *guard, const struct work *part, const struct change *change,
                struct error *error);

void guard_release(struct guard **guard);
