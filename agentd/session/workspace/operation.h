/* A merge, rebase, cherry-pick or revert that is under way in the developer's repository. */
#pragma once

#include "agentd/session/workspace/git.h"

/* `{0}` is none. */
struct operation {
    char
        *name; /* The git command that goes on with it: merge, rebase, cherry-pick, revert or am. */
    struct strings commits; /* Every commit that its state names. Sorted. */
    char *branch;           /* The "refs/heads/NAME" that a rebase will move, or NULL. */
};

void operation_finish(struct operation *operation);
