/* A hidden file that was renamed is still in git under its old name. This finds it by content. */
#pragma once

#include "agentd/workspace/survey.h"

enum {
    TWINS_MAX_FILES = 4096,
    TWINS_MAX_BYTES = 16 << 20
}; /* Of hidden files that are compared. */

struct twins {
    struct strings ids; /* Hidden contents that the repository stores and no visible file shows. */
    struct strings paths; /* Where its HEAD or index has them. Sorted. */
};

/* `private_directory` is an empty git directory of ours, with the same kind of object ids. */
int twins_find(const struct survey *survey, const struct repository *repository,
               const char *private_directory, struct twins *twins, struct error *error);

/* Whether the objects that `git` can read hold any of them. */
int twins_are_in(const struct twins *twins, const struct git *git, bool *found,
                 struct error *error);

void twins_finish(struct twins *twins);
