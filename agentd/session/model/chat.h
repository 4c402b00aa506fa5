/*
 * Reads chat completions, as the many servers really send them. A failure sets the draft's fault.
 */
#pragma once

#include "agentd/session/model/reply_draft.h"

/* Reads one chunk, or an answer that was not streamed. */
int chat_read_event(struct reply_draft *draft, const cJSON *event);

/* Whether the reply has arrived in full. */
bool chat_is_complete(const struct reply_draft *draft);

/* Sets the reply's calls and native form. */
void chat_make_reply(const struct reply_draft *draft, struct reply *reply);
