/*
 * The monitor, which is the only program that stays root. It runs `serve` itself, and has
 * chock-host or chock-session take over for its other commands.
 */
#include "agentd/monitor/monitor.h"
#include "agentd/protocol/host_options.h"
#include "agentd/session/main/doctor.h"
#include "agentd/state/programs.h"

#include <unistd.h>

static char **command_line;

static int become_host(const struct cli_call *call, struct error *error)
{
    int program = program_descriptor(PROGRAM_HOST, error);
    if (program < 0) {
        return -1;
    }
    fexecve(program, command_line, environ);
    return error_errno(error, "cannot run chock-host %s", call->command->name);
}

static int become_doctor(const struct cli_call *call, struct error *error)
{
    const struct program_request request = {
        .program = PROGRAM_SESSION,
        .arguments = {"doctor", cli_flag(call, "json") ? "--json" : NULL},
        .fds = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, -1, -1},
    };
    return program_become(&request, error);
}

static int serve(const struct cli_call *call, struct error *error)
{
    return monitor_run(cli_value(call, "state"), error);
}

static const struct cli_command enroll = {
    .name = "enroll",
    .summary = "join an organisation, with an invite on standard input",
    .details = "The invite is the line that 'chockctl invite' prints. Given a managed invite\n"
               "by root, with no --state, it makes this a managed machine.",
    .options = host_enroll_options,
    .run = become_host,
};

static const struct cli_command serve_sessions = {
    .name = "serve",
    .summary = "keep the ceiling current, and start, record and seal sessions",
    .details =
        "On a managed machine, root runs it for every user. Elsewhere it serves the user who\n"
        "runs it, and CHOCK_AGENT=DIR points chock at it.\n"
        "On SIGTERM, SIGINT or SIGHUP it ends and seals the running sessions, then exits 0.",
    .options = host_state_options,
    .run = serve,
};

static const struct cli_command import = {
    .name = "import",
    .arguments = "DIR",
    .summary = "take the release in a directory that 'chockctl mirror' wrote",
    .details = "It is verified like one from the server, and counts as a sync. chock-agentd may\n"
               "be serving. On a managed machine only root may import.",
    .options = host_state_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = become_host,
};

static const struct cli_command doctor = {DOCTOR_HELP, .run = become_doctor};

static const struct cli_command agentd = {
    .name = "chock-agentd",
    .summary = "enforce an organisation's ceiling on this machine",
    .subcommands =
        (const struct cli_command *const[]){&enroll, &serve_sessions, &import, &doctor, NULL},
};

int main(int argc, char **argv)
{
    command_line = argv;
    programs_open();
    return cli_main(&agentd, argc, argv);
}
