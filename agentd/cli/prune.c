#include "agentd/cli/commands.h"

const struct cli_command prune_command = {
    .name = "prune",
    .summary = "remove kept work",
};
