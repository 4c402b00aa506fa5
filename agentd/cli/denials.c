#include "agentd/cli/commands.h"

const struct cli_command denials_command = {
    .name = "denials",
    .summary = "list what was refused, and the rules that would allow it",
};
