/* What an agent is told before its task: how to work, what the policy allows, and AGENTS.md. */
#pragma once

#include "agentd/session/agent/agent.h"

/* Needs the sandbox. Sets the conversation's system prompt and tools, and records them. */
int system_prompt_give(struct agent *agent, struct error *error);
