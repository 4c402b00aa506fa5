/* Making room in the model's context. The log keeps every message that this drops. */
#pragma once

#include "agentd/session/agent/agent.h"

/* Whether the conversation is near the end of the context, and has anything to drop. */
bool compact_is_due(const struct agent *agent);

enum compact_cause {
    COMPACT_NEARLY_FULL,
    COMPACT_OVERFLOWED, /* The provider refused it, whatever its context was taken to be. */
    COMPACT_ORDERED,    /* By the user, between prompts. No message stays. */
};

/* Replaces the conversation with the model's summary of it, the task and the latest messages. */
int compact_conversation(struct agent *agent, enum compact_cause cause, struct error *error);
