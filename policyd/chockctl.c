#include "policyd/ctl/commands.h"

static const struct cli_command *const commands[] = {
    &init_command,
    &check_command,
    &publish_command,
    &diff_command,
    &impact_command,
    &releases_command,
    &rollback_command,
    &renew_command,
    &halt_command,
    &sign_command,
    &submit_command,
    &keys_command,
    &invite_command,
    &devices_command,
    &move_command,
    &revoke_command,
    &invites_command,
    &tokens_command,
    &acts_command,
    &sessions_command,
    &retention_command,
    &attestation_command,
    &verify_command,
    &audit_command,
    &allowed_signers_command,
    &log_command,
    &alerts_command,
    &root_command,
    &mirror_command,
    &console_command,
    NULL,
};

static const struct cli_command chockctl = {
    .name = "chockctl",
    .summary = "publish an organisation's ceilings and check its evidence",
    .subcommands = commands,
};

int main(int argc, char **argv)
{
    return cli_main(&chockctl, argc, argv);
}
