/* The editor's front end: the Agent Client Protocol on standard input and output. */
#pragma once

#include "agentd/protocol/start_request.h"

/*
 * Serves until the editor hangs up and every session has ended. Each session starts as `request`
 * says: of the kind "run" for the built-in agent, or "exec" around another.
 */
int acp_serve(const struct start_request *request, struct error *error);
