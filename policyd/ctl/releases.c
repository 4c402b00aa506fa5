#include "policyd/ctl/commands.h"

const struct cli_command releases_command = {
    .name = "releases",
    .summary = "list the releases",
};
