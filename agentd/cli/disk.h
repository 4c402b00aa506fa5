/* `chock sessions disk`: what copies and caches take, in every project. */
#pragma once

#include "common/cli/command.h"

extern const struct cli_command disk_command;
