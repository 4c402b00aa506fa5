#include "agentd/cli/commands.h"

const struct cli_command status_command = {
    .name = "status",
    .summary = "show the ceiling that this machine enforces",
};
