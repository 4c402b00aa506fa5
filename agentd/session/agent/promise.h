/* Promises: rules by which an agent narrows its own policy, for good. */
#pragma once

#include "agentd/session/agent/tools.h"

/* restrict_self. See tools.h. */
tool_function promise_make;

/* Binds the agent by a "promise" event from the log of a session that this one resumes. */
int promise_inherit(struct agent *agent, const cJSON *promise, struct error *error);
