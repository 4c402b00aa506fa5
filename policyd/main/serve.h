/* `chock-policyd serve`: puts the server together, and runs it until SIGINT or SIGTERM. */
#pragma once

#include "common/cli/command.h"

extern const struct cli_command serve_command;
