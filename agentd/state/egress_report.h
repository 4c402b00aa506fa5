/* Everything that the host sends off this machine, for `chock status`. */
#pragma once

#include "agentd/state/device_state.h"

/*
 * Gives [{what, kind, to, holds}], under the ceilings in force. An entry for logs also has
 * `waiting`, which is null if the outbox is closed to the caller, and `error`.
 */
NEVER_NULL cJSON *egress_report_describe(const char *directory, const struct device_state *state);
