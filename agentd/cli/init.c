#include "agentd/cli/commands.h"

const struct cli_command init_command = {
    .name = "init",
    .summary = "write a starter chock.zon",
};
