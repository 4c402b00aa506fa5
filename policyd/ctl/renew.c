#include "policyd/ctl/commands.h"

const struct cli_command renew_command = {
    .name = "renew",
    .summary = "sign the current release again, with a later expiry",
};
