/* A session's limits on this machine: the defaults, and what a policy makes of them. */
#pragma once

#include "agentd/session/plan/runtime_directory.h"
#include "common/policy/policy.h"
#include "sandbox/sandbox.h"

enum limit { LIMIT_PROCESSES, LIMIT_MEMORY, LIMIT_DISK, LIMIT_COUNT };

/* What limits depend on besides a policy. It is fixed as the session begins. */
struct limit_basis {
    struct policy_limits defaults;
    uint64_t free_disk;
};

/* `configured` is from config.zon. */
struct limit_basis limits_basis(const struct policy_limits *configured,
                                const struct runtime *runtime);

/* As a policy file has it: "limits.memory". */
const char *limits_name(enum limit limit);

/* What a sandbox would get under `policy`. */
uint64_t limits_resolve(const struct limit_basis *basis, const struct policy *policy,
                        enum limit limit);

/* As policy_cite_setting, for that value. */
NEVER_NULL char *limits_cite(const struct limit_basis *basis, const struct policy *policy,
                             enum limit limit);

/* All of them, for a plan. `scratch_bytes` is --max-scratch, or 0. */
struct plan_limits limits_for_plan(const struct limit_basis *basis, const struct policy *policy,
                                   int64_t scratch_bytes);
