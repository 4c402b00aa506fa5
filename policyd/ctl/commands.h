/* The commands of chockctl. Each has a file of its own in this directory. */
#pragma once

#include "common/cli/command.h"

extern const struct cli_command allowed_signers_command;
extern const struct cli_command alerts_command;
extern const struct cli_command attestation_command;
extern const struct cli_command audit_command;
extern const struct cli_command check_command;
extern const struct cli_command console_command;
extern const struct cli_command devices_command;
extern const struct cli_command diff_command;
extern const struct cli_command halt_command;
extern const struct cli_command impact_command;
extern const struct cli_command init_command;
extern const struct cli_command invite_command;
extern const struct cli_command keys_command;
extern const struct cli_command log_command;
extern const struct cli_command mirror_command;
extern const struct cli_command publish_command;
extern const struct cli_command releases_command;
extern const struct cli_command renew_command;
extern const struct cli_command rollback_command;
extern const struct cli_command root_command;
extern const struct cli_command sessions_command;
extern const struct cli_command sessions_show_command;
extern const struct cli_command retention_command;
extern const struct cli_command sign_command;
extern const struct cli_command submit_command;
extern const struct cli_command verify_command;

/* Who belongs to the fleet. */
extern const struct cli_command acts_command;
extern const struct cli_command invites_command;
extern const struct cli_command move_command;
extern const struct cli_command revoke_command;
extern const struct cli_command tokens_command;
