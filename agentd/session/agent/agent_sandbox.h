/* Where a session's agents work: the sandbox, and what runs in it for as long as it lasts. */
#pragma once

#include "agentd/session/agent/checkpoint.h"
#include "agentd/session/mcp/mcp.h"

struct agent_sandbox {
    struct session *session;
    struct mcp *mcp;
    struct checkpoints checkpoints;
    struct checkpoint offered; /* The work that was last offered to the user. */
    bool has_landed;           /* All of that work. */
};

/* Needs the workspace. Makes the sandbox, and starts the MCP servers. */
int agent_sandbox_open(struct agent_sandbox *sandbox, struct error *error);

/* Ends every process, so that nothing can change the copy. */
void agent_sandbox_close(struct agent_sandbox *sandbox);
