/* The options of chock-agentd's commands, which chock-host reads again when it takes one over. */
#pragma once

#include "common/cli/command.h"

static const struct cli_option host_state_options[] = {
    {.name = "state", .value = "DIR", .help = "the state directory that was enrolled"},
    {0},
};

static const struct cli_option host_enroll_options[] = {
    {.name = "state", .value = "DIR", .help = "where to keep the device's key and state"},
    {.name = "from",
     .value = "FILE",
     .help = "take a managed invite from root's file, and then remove that"},
    {.name = "mirror",
     .value = "DIR",
     .help = "take the root from a mirror; do not tell the server"},
    {.name = "key", .value = "PKCS11-URI", .help = "keep the device's key on this card"},
    {0},
};
