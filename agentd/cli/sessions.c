#include "agentd/cli/commands.h"

const struct cli_command sessions_command = {
    .name = "sessions",
    .summary = "list, show and verify this project's sessions",
};
