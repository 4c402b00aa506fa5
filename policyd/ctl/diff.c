#include "policyd/ctl/commands.h"

const struct cli_command diff_command = {
    .name = "diff",
    .summary = "say what a change of ceilings widens and narrows",
};
