/* Bare `chock`: the built-in agent on a full screen. */
#pragma once

#include "common/cli/command.h"

/* Its options, besides policy_cli_options. */
extern const struct cli_option tui_options[];

/* A command's `run`. */
int tui_run(const struct cli_call *call, struct error *error);
