/* Landlock: a second hold on files, which does not depend on the mounts being right. */
#pragma once

#include "sandbox/plan.h"

struct landlock {
    int abi; /* The kernel's. */
    int fd;
    uint64_t handled;
};

/*
 * Makes the rules for the tree that this process is in, with every right that the kernel can
 * withhold. It must come before the first call, whose links and renames could otherwise steer
 * them. A kernel that is too old for the plan is an error.
 */
int landlock_init(struct landlock *ruleset, const struct sandbox_plan *plan, struct error *error);

/* For a call that has mounted a /dev/pts of its own. */
int landlock_grant_terminals(const struct landlock *ruleset, struct error *error);

/* Confines this process, and closes its copy of the ruleset. */
int landlock_apply(struct landlock *ruleset, const struct sandbox_plan *plan, struct error *error);

/* For confine_self. It follows links, and passes over a path that is absent. */
int landlock_confine_self(const struct strings *readable, const struct strings *writable,
                          struct error *error);
