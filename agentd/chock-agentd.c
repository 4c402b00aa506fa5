#include "common/cli/command.h"

static const struct cli_command agentd = {
    .name = "chock-agentd",
    .summary = "enforce an organisation's ceiling on this machine",
};

int main(int argc, char **argv)
{
    return cli_main(&agentd, argc, argv);
}
