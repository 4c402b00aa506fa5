#include "agentd/cli/commands.h"

const struct cli_command run_command = {
    .name = "run",
    .summary = "give the built-in agent a task",
};
