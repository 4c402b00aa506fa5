/* The table of routes, and `chock-policyd routes`, which prints it. */
#pragma once

#include "common/cli/command.h"
#include "policyd/http/request.h"

extern const struct route routes[];
extern const struct cli_command routes_command;
