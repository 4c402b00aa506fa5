/* Everything is composed in version 1 of the protocol. These rewrite it, in place, as version 2. */
#pragma once

#include "common/base/json.h"

/* False if version 2 has no such update. A chunk becomes part of the message `message_id`. */
bool version2_update(cJSON *update, const char *message_id);

/* The parameters of a request for permission. */
void version2_permission(cJSON *parameters);

/* Any result or update that may hold modes and options. */
void version2_settings(cJSON *holder);
