#include "agentd/cli/commands.h"

const struct cli_command diff_command = {
    .name = "diff",
    .summary = "show the work that a session kept",
};
