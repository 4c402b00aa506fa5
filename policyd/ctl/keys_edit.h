/* The commands under `chockctl keys` that change who holds a role. */
#pragma once

#include "common/cli/command.h"

extern const struct cli_command keys_add_command;
extern const struct cli_command keys_remove_command;
extern const struct cli_command keys_renew_command;
extern const struct cli_command keys_rotate_command;
extern const struct cli_command keys_threshold_command;
