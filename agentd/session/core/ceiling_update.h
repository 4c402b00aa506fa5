/*
 * Ceilings that arrive while a session runs. Each narrows the gate, and with it every subagent's.
 * If the session is using something that it no longer allows, the session is stopped.
 */
#pragma once

#include "agentd/session/core/session.h"

struct ceiling_update;

/*
 * Call it between session_init and the first event. It gives NULL, and starts no thread, where the
 * host has no ceilings to send.
 */
int ceiling_update_start(struct session *session, struct ceiling_update **update,
                         struct error *error);

/*
 * Call it once no other thread records, and before the seal. Returns whether a ceiling stopped the
 * session, and if so says why in `reason`. Takes NULL.
 */
bool ceiling_update_end(struct ceiling_update *update, struct error *reason);
