#include "agentd/cli/commands.h"
#include "agentd/host/fleet/enroll.h"
#include "agentd/host/main/import.h"
#include "agentd/host/main/serve.h"
#include "agentd/session/main/process.h"

static const struct cli_command agentd = {
    .name = "chock-agentd",
    .summary = "enforce an organisation's ceiling on this machine",
    .subcommands =
        (const struct cli_command *const[]){
            &enroll_command,
            &serve_command,
            &import_command,
            &doctor_command,
            &session_process_command,
            &sandbox_helper_command,
            NULL,
        },
};

int main(int argc, char **argv)
{
    return cli_main(&agentd, argc, argv);
}
