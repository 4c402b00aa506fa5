#include "agentd/cli/commands.h"

const struct cli_command host_command = {
    .name = "host",
    .summary = "host one local session",
};
