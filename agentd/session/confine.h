/* Turns a session's policy, settings and copy into a plan, and makes the sandbox. */
#pragma once

#include "agentd/session/session.h"

/*
 * Needs the workspace. Reads "scratch_bytes" from the request, calls the session's `extend_plan`
 * if it has one, and sets `sandbox` and `environment`. `sandbox` may have had its sandbox_begin.
 */
int session_open_sandbox(struct session *session, struct error *error);

/* The limits that a sandbox of this session would get under `policy`, on this machine. */
struct policy_resources session_resolve_limits(const struct session *session,
                                               const struct policy *policy);

/* As policy_cite_setting, for the limit on memory or else that on processes. */
NEVER_NULL char *session_cite_limit(const struct session *session, bool of_memory);
