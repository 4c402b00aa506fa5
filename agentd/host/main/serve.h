/* The host's half of `chock-agentd serve`. It answers the connections that the monitor accepts. */
#pragma once

#include "common/cli/command.h"

/* Without --state, the machine is managed. */
int serve_run(const struct cli_call *call, struct error *error);
