/*
 * What an MCP server was given when it started: secrets and a network. Every agent shares the
 * server, so one whose kind or promises leave it less must not get them back through a tool.
 */
#pragma once

#include "agentd/session/mcp/child.h"

struct server_permit {
    char *action;
    enum policy_decision decision; /* When the server started. */
};

struct server_permits {
    struct server_permit *items;
    size_t count;
    struct gate *relay_gate; /* Decides its connections. NULL if it can make none. */
};

/* Whether the policy has a secret or a network for a server that has not started yet. */
bool server_permits_are_likely(const struct call *call);

/* Fills in zeroed permits, for a child that has just started as a server. */
void server_permits_note(struct server_permits *permits, const struct call *call,
                         const struct child *child);

/*
 * Takes each of them to the agent's gate, if that is narrower about it. Also fails if the server
 * may connect to anything more freely than the agent may.
 */
int server_permits_check(const struct server_permits *permits, struct gate *gate,
                         const char *agent_kind, struct error *error);

void server_permits_finish(struct server_permits *permits);
