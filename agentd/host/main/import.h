/*
 * `chock-agentd import`: takes a release from a mirror, on a machine that cannot reach the server.
 */
#pragma once

#include "common/cli/command.h"

extern const struct cli_command import_command;
