/* Reads the calls and the usage out of OpenAI's Responses protocol. */
#pragma once

#include "agentd/session/model/reply_draft.h"

void responses_read_event(struct reply_draft *draft, const cJSON *event);

/*
 * Reads a finished response: the one in a stream's last event, or an answer that was not streamed.
 */
void responses_read_whole(struct reply_draft *draft, const cJSON *response);
