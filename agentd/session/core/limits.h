/* A session's limits on this machine: the defaults, and what the policy makes of them. */
#pragma once

#include "agentd/session/core/session.h"

enum limit { LIMIT_PROCESSES, LIMIT_MEMORY, LIMIT_DISK, LIMIT_COUNT };

/* As a policy file has it: "limits.memory". */
const char *limits_name(enum limit limit);

/* What a sandbox of this session would get under `policy`. */
uint64_t limits_resolve(const struct session *session, const struct policy *policy,
                        enum limit limit);

/* As policy_cite_setting, for the limit in force. */
NEVER_NULL char *limits_cite(const struct session *session, enum limit limit);

/* For the session's next sandbox. Reads "scratch_bytes" from the request. */
struct plan_limits limits_for_plan(struct session *session);
