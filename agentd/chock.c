#include "agentd/cli/commands.h"
#include "agentd/session/process.h"

static const struct cli_command chock = {
    .name = "chock",
    .summary = "run coding agents in a sandbox, under policy, on the record",
    .subcommands =
        (const struct cli_command *const[]){
            &run_command,
            &exec_command,
            &diff_command,
            &apply_command,
            &approve_command,
            &sessions_command,
            &denials_command,
            &usage_command,
            &init_command,
            &login_command,
            &policy_command,
            &status_command,
            &doctor_command,
            &session_process_command,
            &sandbox_helper_command,
            NULL,
        },
};

int main(int argc, char **argv)
{
    return cli_main(&chock, argc, argv);
}
