#include "policyd/ctl/commands.h"

const struct cli_command halt_command = {
    .name = "halt",
    .summary = "publish a ceiling that stops every agent",
};
