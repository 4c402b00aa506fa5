/*
 * The host of an enrolled machine. It holds the device's key, keeps the ceiling current, and
 * records and seals sessions. chock-agentd starts it, and has the help for its commands.
 */
#include "agentd/host/fleet/enroll.h"
#include "agentd/host/main/import.h"
#include "agentd/host/main/serve.h"
#include "agentd/protocol/host_options.h"

static const struct cli_command *const commands[] = {
    &(struct cli_command){
        .name = "enroll", .summary = "", .options = host_enroll_options, .run = enroll_run},
    &(struct cli_command){
        .name = "serve", .summary = "", .options = host_state_options, .run = serve_run},
    &(struct cli_command){.name = "import",
                          .arguments = "DIR",
                          .summary = "",
                          .options = host_state_options,
                          .min_arguments = 1,
                          .max_arguments = 1,
                          .run = import_run},
    NULL,
};

int main(int argc, char **argv)
{
    const struct cli_command host = {
        .name = "chock-agentd",
        .summary = "this is the part of chock-agentd that holds the device's key",
        .subcommands = commands,
    };
    return cli_main(&host, argc, argv);
}
