/* Chock's requests to a wrapped agent, and what becomes of the answers. */
#pragma once

#include "agentd/ui/acp/boundary.h"

/* Greets an agent that has just started, and has it open its conversation before anything else. */
void agent_calls_begin(struct panel *panel);

/* Queues a request, and takes `parameters`. The answer goes to the editor's `editor_id`, if any. */
void agent_calls_add(struct panel *panel, const char *method, cJSON *parameters,
                     const cJSON *editor_id);

/* Takes the agent's response. One that answers no request is ignored. */
void agent_calls_take_answer(struct panel *panel, const cJSON *response);

/* Tells the agent to stop the prompt. False if it had not been sent, and now will not be. */
bool agent_calls_cancel_prompt(struct panel *panel);

/* Forgets every request, and fails those that the editor waits for. */
void agent_calls_abandon(struct panel *panel);
