/* Chock's own questions, as requests for permission. */
#pragma once

#include "agentd/ui/acp/panel.h"

/* Puts a "question" message to the editor. */
void questions_ask(struct panel *panel, const cJSON *question);

/* Passes on the editor's response, if it is to the open question. Anything but a choice is a no. */
void questions_take_answer(struct panel *panel, const cJSON *response);

/* Takes the open question, if there is one, off the screen. The session takes that as a no. */
void questions_withdraw(struct panel *panel, const char *why);

/* The id of the option that a response selects, or NULL. */
const char *questions_selected(const cJSON *response);
