/* `chock-agentd enroll`: joins a state directory to an organisation, with an invite on stdin. */
#pragma once

#include "common/cli/command.h"

extern const struct cli_command enroll_command;
