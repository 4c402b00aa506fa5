/* The hidden subcommands that a session is made of. Both programs list both. */
#pragma once

#include "common/cli/command.h"

extern const struct cli_command session_process_command;
extern const struct cli_command sandbox_helper_command;
