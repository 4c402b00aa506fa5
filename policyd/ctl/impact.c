#include "policyd/ctl/commands.h"

const struct cli_command impact_command = {
    .name = "impact",
    .summary = "replay recent sessions' decisions under a draft",
};
