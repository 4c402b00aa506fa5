/* Finding the session whose work a user means. */
#pragma once

#include "agentd/state/session_list.h"

#define KEPT_ID_DETAILS \
    "ID is a session id, a unique prefix of one, or \"last\" for the latest that kept work."

int kept_find_session(const struct host_place *place, const char *root, const char *name,
                      struct session_record *record, struct error *error);
