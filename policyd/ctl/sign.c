#include "policyd/ctl/commands.h"

const struct cli_command sign_command = {
    .name = "sign",
    .summary = "add a signature to a release or a root",
};
