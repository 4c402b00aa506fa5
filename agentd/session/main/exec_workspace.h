/* The workspace of a `chock exec`: a new copy, a named one, or that of the session it continues. */
#pragma once

#include "agentd/session/core/session.h"

/* `agent` is the wrapped agent whose conversation goes on, or NULL. */
int exec_workspace_open(struct session *session, const char *agent, struct error *error);
