/* One tool call of the model's, from its arguments through the hooks and the gate to its result. */
#pragma once

#include "agentd/session/agent/agent.h"

/*
 * Carries the call out, and adds its result to the conversation and the log. A bad call and a
 * refusal are results. It fails only if the agent cannot go on.
 */
int tool_call_run(struct agent *agent, const struct reply_call *call, struct error *error);

/* The same for the user's own shell command. Its output joins the conversation as their message. */
int tool_call_run_for_user(struct agent *agent, const char *command, struct error *error);
