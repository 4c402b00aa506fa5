/* How `chock sessions` presents one session. */
#pragma once

#include "agentd/state/session_list.h"

/* The entry in `chock sessions --json`. */
NEVER_NULL cJSON *session_record_json(const struct session_record *record);

/* The command that a session ran, or else its kind. Not yet safe for a terminal. */
NEVER_NULL char *session_record_title(const struct session_record *record);

/* What its seal says of the sessions whose state it inherited, or NULL. */
char *session_record_inherited(const struct host_place *place, const struct session_record *record);

/* Prints the session with its verdict: every event as text, or the sealed statement as JSON. */
int session_show(const struct host_place *place, const struct session_record *record, bool as_json,
                 struct error *error);
