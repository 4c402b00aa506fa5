#include "agentd/agent/stage.h"

#include "agentd/session/confine.h"

int stage_open(struct stage *stage, struct error *error)
{
    strings_finish(&stage->session->environment);
    if (session_open_sandbox(stage->session, error) < 0) {
        return -1;
    }
    return mcp_start(stage->session, &stage->mcp, error);
}

void stage_close(struct stage *stage)
{
    mcp_stop(&stage->mcp);
    sandbox_release(&stage->session->sandbox);
}
