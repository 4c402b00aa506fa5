/* The text of --help, made from a command's tables. */
#pragma once

#include "common/cli/command.h"

/* The options that a command takes, across its tables: NULL past the last. */
const struct cli_option *cli_option_at(const struct cli_command *command, size_t index);

/* `words` is what the user types to reach the command: "chock sessions show". */
void cli_print_help(const struct cli_command *command, const char *words);
