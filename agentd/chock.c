#include "agentd/cli/commands.h"
#include "sandbox/sandbox.h"

static const struct cli_command chock = {
    .name = "chock",
    .summary = "run coding agents in a sandbox, under policy, on the record",
    .subcommands =
        (const struct cli_command *const[]){
            &diff_command,
            &apply_command,
            &init_command,
            &doctor_command,
            &sandbox_helper_command,
            &policy_command,
            &sessions_command,
            &status_command,
            NULL,
        },
};

int main(int argc, char **argv)
{
    return cli_main(&chock, argc, argv);
}
