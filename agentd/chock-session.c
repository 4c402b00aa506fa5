/* The session process. It runs as the user, with their provider keys and without the device's. */
#include "agentd/session/main/doctor.h"
#include "agentd/session/main/process.h"
#include "agentd/state/programs.h"
#include "sandbox/sandbox.h"

static const struct cli_command session = {
    .name = "chock-agentd", /* Users read this program's words only from `chock-agentd doctor`. */
    .summary = "run one session, for the process that started it",
    .options =
        (const struct cli_option[]){
            {.name = SESSION_FOR_CALLER, .help = "give up root, to become the user who connected"},
            {0},
        },
    .subcommands = (const struct cli_command *const[]){&doctor_command, NULL},
    .run = session_process_run,
};

int main(int argc, char **argv)
{
    programs_inherit();
    sandbox_find_helper = program_find_sandbox;
    return cli_main(&session, argc, argv);
}
