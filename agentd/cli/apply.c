#include "agentd/cli/commands.h"

const struct cli_command apply_command = {
    .name = "apply",
    .summary = "land the work that a session kept",
};
