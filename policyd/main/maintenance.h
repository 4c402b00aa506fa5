/* The commands of chock-policyd that work on the store directly. */
#pragma once

#include "common/cli/command.h"

extern const struct cli_command backup_command;
extern const struct cli_command migrate_command;
extern const struct cli_command recover_command;
