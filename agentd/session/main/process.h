/* The life of a session process: take the client's request, run it, and have the log sealed. */
#pragma once

#include "common/cli/command.h"

int session_process_run(const struct cli_call *call, struct error *error);
