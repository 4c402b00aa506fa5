/* What to say about a word that a command line should not have. Each records an error. */
#pragma once

#include "common/cli/command.h"

/* `words` is what the user typed to reach `command`: "chock sessions". Both return -1. */
int suggest_command(const struct cli_command *command, const char *words, const char *word,
                    struct error *error);
int suggest_option(const struct cli_command *command, const char *word, struct error *error);

/* The visible subcommands, joined with commas. */
NEVER_NULL char *suggest_list_commands(const struct cli_command *command);
