/* `chock-agentd serve`: hosts sessions under the organisation's ceiling. */
#pragma once

#include "common/cli/command.h"

extern const struct cli_command serve_command;
