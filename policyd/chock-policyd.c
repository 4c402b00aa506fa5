#include "policyd/main/maintenance.h"
#include "policyd/main/routes.h"
#include "policyd/main/serve.h"

static const struct cli_command policyd = {
    .name = "chock-policyd",
    .summary = "an organisation's server for ceilings and evidence",
    .subcommands =
        (const struct cli_command *const[]){&serve_command, &backup_command, &migrate_command,
                                            &recover_command, &routes_command, NULL},
};

int main(int argc, char **argv)
{
    return cli_main(&policyd, argc, argv);
}
