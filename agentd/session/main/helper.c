/* The sandbox helper, as a subcommand. */
#include "agentd/session/main/process.h"

#include "agentd/session/agent/builtin.h"
#include "sandbox/sandbox.h"

static int run(const struct cli_call *call, struct error *error)
{
    (void)call;
    (void)error;
    sandbox_helper_run(builtin_run);
}

const struct cli_command sandbox_helper_command = {
    .name = SANDBOX_HELPER_COMMAND,
    .summary = "hold one sandbox, for the process that started it",
    .hidden = true,
    .run = run,
};
