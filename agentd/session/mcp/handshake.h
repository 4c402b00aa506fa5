/* Agrees on a revision of MCP with a server that has just started. Errors are rpc_call's. */
#pragma once

#include "agentd/session/mcp/rpc.h"

enum { HANDSHAKE_TIMEOUT_MS = 30000 };

/* Tries the revision without a handshake, and then the earlier ones. */
int handshake_any(struct rpc *rpc, struct client_link *clients, struct error *error);

/* Only the earlier ones, for a server that dies of a method it does not know. */
int handshake_initialise(struct rpc *rpc, struct client_link *clients, struct error *error);
