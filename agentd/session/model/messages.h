/* Reads Anthropic's Messages protocol. A failure sets the draft's fault. */
#pragma once

#include "agentd/session/model/reply_draft.h"

int messages_read_event(struct reply_draft *draft, const cJSON *event);

/* Reads an answer that was not streamed. */
int messages_read_whole(struct reply_draft *draft, const cJSON *body);

/* Whether the reply has arrived in full. */
bool messages_is_complete(const struct reply_draft *draft);

/* Sets the reply's calls and native form. */
void messages_make_reply(const struct reply_draft *draft, struct reply *reply);
