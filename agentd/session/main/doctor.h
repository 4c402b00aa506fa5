/* `doctor`: builds a real sandbox, runs a command in it, and reports each layer. */
#pragma once

#include "common/cli/command.h"

/* chock-agentd lists the command too, and links none of its code. */
#define DOCTOR_HELP                                                                             \
    .name = "doctor", .summary = "check that every layer of the sandbox works on this machine", \
    .details = "Exit status: 0 ready, 2 not ready.", .failure_status = 2,                       \
    .options = (const struct cli_option[])                                                      \
    {                                                                                           \
        {.name = "json", .help = "print JSON"},                                                 \
        {                                                                                       \
            0                                                                                   \
        }                                                                                       \
    }

extern const struct cli_command doctor_command;
