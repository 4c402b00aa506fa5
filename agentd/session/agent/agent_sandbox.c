#include "agentd/session/agent/agent_sandbox.h"

#include "agentd/session/core/confine.h"

int agent_sandbox_open(struct agent_sandbox *sandbox, struct error *error)
{
    if (session_open_sandbox(sandbox->session, error) < 0) {
        return -1;
    }
    guests_welcome(&sandbox->session->guests, &sandbox->session->confinement);
    return mcp_start(&sandbox->session->oversight, &sandbox->session->confinement, &sandbox->mcp,
                     error);
}

void agent_sandbox_close(struct agent_sandbox *sandbox)
{
    mcp_stop(&sandbox->mcp);
    sandbox_release(&sandbox->session->confinement.sandbox);
}
