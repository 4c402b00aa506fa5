/*
 * `chock-agentd import`: takes a release from a mirror, on a machine that cannot reach the server.
 */
#pragma once

#include "common/cli/command.h"

int import_run(const struct cli_call *call, struct error *error);
