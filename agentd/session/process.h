/* The session process. A program that lists it must list sandbox_helper_command too. */
#pragma once

#include "common/cli/command.h"

extern const struct cli_command session_process_command;
