/* A hidden file that was renamed is still in git under its old name. This finds it by content. */
#pragma once

#include "agentd/session/workspace/project_scan.h"

enum {
    RENAMED_SECRETS_MAX_FILES = 4096,
    RENAMED_SECRETS_MAX_BYTES = 16 << 20
}; /* Of hidden files that are compared. */

struct renamed_secrets {
    struct strings ids; /* Hidden contents that the repository stores and no visible file shows. */
    struct strings paths; /* Where its HEAD or index has them. Sorted. */
};

/* `private_directory` is an empty git directory of ours, with the same kind of object ids. */
int renamed_secrets_find(const struct project_scan *scan, const struct repository *repository,
                         const char *private_directory, struct renamed_secrets *renamed,
                         struct error *error);

/* Whether the objects that `git` can read hold any of them. */
int renamed_secrets_are_in(const struct renamed_secrets *renamed, const struct git *git,
                           bool *found, struct error *error);

void renamed_secrets_finish(struct renamed_secrets *renamed);
