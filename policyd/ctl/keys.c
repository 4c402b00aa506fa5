#include "policyd/ctl/commands.h"

const struct cli_command keys_command = {
    .name = "keys",
    .summary = "list, make and rotate the signing keys",
};
