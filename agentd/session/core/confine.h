/* Turns a session's policy, settings and copy into a plan, and makes the sandbox. */
#pragma once

#include "agentd/session/core/session.h"

/*
 * Needs the workspace. Reads "scratch_bytes" from the request, calls the session's `extend_plan`
 * if it has one, and sets `sandbox` and `environment`. `sandbox` may have had its sandbox_begin.
 */
int session_open_sandbox(struct session *session, struct error *error);
