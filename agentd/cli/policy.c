#include "agentd/cli/commands.h"

const struct cli_command policy_command = {
    .name = "policy",
    .summary = "check a policy file, or explain a decision",
};
