/* Shows what the built-in agent does, or once did. All of it is the model's, and so untrusted. */
#pragma once

#include "agentd/ui/acp/panel.h"

/* Takes one of the events in docs/agent.md. */
void builtin_updates_show_event(struct panel *panel, const cJSON *json);

void builtin_updates_say(struct panel *panel, const char *text);

/* Shows the conversation in the verified logs of a session, and of those that it continues. */
int builtin_updates_replay(struct panel *panel, const char *session, struct error *error);
