/* What a wrapped agent may ask of the editor: to show an update, and to ask its own question. */
#pragma once

#include "agentd/ui/acp/boundary.h"

/* Takes a request or a notification. Any other request is refused, and goes no further. */
void agent_requests_hear(struct panel *panel, const cJSON *message);

/* Passes on the editor's response, if it is to a question of this panel's agent. */
void agent_requests_take_answer(struct panel *panel, const cJSON *response);

/* Takes the agent's questions off the screen, and tells the agent that they were cancelled. */
void agent_requests_withdraw(struct panel *panel);

/* Shows the agent's commands, which may be NULL, together with Chock's. */
void agent_requests_show_commands(struct panel *panel, const cJSON *commands);
