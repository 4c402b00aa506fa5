/* `chock-agentd enroll`: joins an organisation. */
#pragma once

#include "common/cli/command.h"
#include "common/tuf/metadata.h"

int enroll_run(const struct cli_call *call, struct error *error);

/* Reads a managed machine's root from the open MANAGED_ROOT, and checks its form. */
int enroll_read_machine_root(int file, struct tuf_metadata *root, struct error *error);
