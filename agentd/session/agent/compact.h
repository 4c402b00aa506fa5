/* Making room in the model's context. The log keeps every message that this drops. */
#pragma once

#include "agentd/session/agent/agent.h"

/* Whether the conversation is near the end of the context, and has anything to drop. */
bool compact_is_due(const struct agent *agent);

/*
 * Replaces the conversation with the model's summary of it, the task and the latest messages.
 * `overflowed` says that the provider refused it as too long, whatever its context was taken to be.
 */
int compact_conversation(struct agent *agent, bool overflowed, struct error *error);
