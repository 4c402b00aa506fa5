/* Telling the user where commits have landed, and how to undo that. */
#pragma once

#include "agentd/session/apply/replay.h"
#include "agentd/session/gate/client_link.h"

/* Returns false if it had to say that some of the work is not in their branches. */
bool outcome_tell_integrated(struct client_link *clients, const struct replay *replay);

/* For work that stays under refs/chock, with how to take it from there. */
void outcome_tell_parked(struct client_link *clients, const struct replay *replay,
                         const char *reason, enum policy_apply_mode mode);
