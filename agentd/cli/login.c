#include "agentd/cli/commands.h"

const struct cli_command login_command = {
    .name = "login",
    .summary = "store a provider's key",
};
