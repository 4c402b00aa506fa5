#include "agentd/cli/commands.h"

const struct cli_command usage_command = {
    .name = "usage",
    .summary = "total the tokens and cost of this project's sessions",
};
