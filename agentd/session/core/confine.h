/* Turns a session's policy, settings and copy into a plan, and makes the sandbox. */
#pragma once

#include "agentd/session/core/session.h"

/*
 * Needs the workspace. Calls the session's `extend_plan` if it has one, and completes its
 * `confinement`, whose sandbox may have had its sandbox_begin.
 */
int session_open_sandbox(struct session *session, struct error *error);
