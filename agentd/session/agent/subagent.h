/*
 * Subagents. Each has its own log, gate, network and slice of the budget, and shares its parent's
 * sandbox and copy. The parent waits for it.
 */
#pragma once

#include "agentd/session/agent/tools.h"

/* spawn_agent. See tools.h. */
tool_function subagent_spawn;
