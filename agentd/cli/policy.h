/* What the subcommands of `chock policy` share. */
#pragma once

#include "agentd/state/policy_files.h"

extern const struct cli_command policy_check_command;
extern const struct cli_command policy_explain_command;

/* Adds the organisation's ceilings, if this machine is enrolled, and its host's warnings. */
int policy_command_fetch(struct policy_texts *ceilings, struct strings *warnings,
                         struct error *error);

/* Loads the command line's options and these ceilings, and if asked the project's chock.zon. */
int policy_command_load(const struct cli_call *call, const struct policy_texts *organisation,
                        bool with_project, struct loaded_policy *loaded, struct error *error);
