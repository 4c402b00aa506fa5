/* Everything that the agent sends off this machine, for `chock status`. */
#pragma once

#include "agentd/fleet/standing.h"

/*
 * Gives [{what, kind, to, holds}], under the ceilings in force. An entry for logs also has
 * `waiting`, which is null if the outbox is closed to the caller, and `error`.
 */
NEVER_NULL cJSON *outflow_describe(const char *directory, const struct standing *standing);
