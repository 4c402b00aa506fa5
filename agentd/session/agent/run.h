/* A session of the kind "run": the built-in agent, on one task or in a conversation. */
#pragma once

#include "agentd/session/core/session.h"

/*
 * Reads "task", "provider", "model", "max_turns", "resume" and "from_turn" from the request. See
 * struct session_kind.
 */
int agent_run(struct session *session, struct error *error);
