/* What `chock sessions` does with smart cards. */
#pragma once

#include "agentd/state/session_list.h"
#include "common/card/level.h"

/* Has the card that `uri` names sign the seal of a session that verifies. */
int card_sign_session(const struct session_record *record, const char *uri, struct error *error);

/* The level of a seal that verifies. It is never LEVEL_ATTESTED, since we know no roots. */
int card_find_level(const struct host_place *place, const struct session_record *record,
                    enum key_level *level, struct error *error);
