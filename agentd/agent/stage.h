/* Where a session's agents work: the sandbox, and what runs in it for as long as it lasts. */
#pragma once

#include "agentd/agent/checkpoint.h"
#include "agentd/mcp/mcp.h"

struct stage {
    struct session *session;
    struct mcp *mcp;
    struct checkpoints checkpoints;
    struct checkpoint offered; /* The work that was last offered to the user. */
};

/* Needs the workspace. Makes the sandbox, and starts the MCP servers. */
int stage_open(struct stage *stage, struct error *error);

/* Ends every process, so that nothing can change the copy. It may be opened again. */
void stage_close(struct stage *stage);
