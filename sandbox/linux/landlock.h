/* Landlock: a second hold on files, which does not depend on the mounts being right. */
#pragma once

#include "sandbox/plan.h"

/* The kernel's ABI version. One that is too old for the plan is an error. */
int landlock_check(const struct sandbox_plan *plan, struct error *error);

/* Confines this process to the tree that it is in, with every right that `abi` can withhold. */
int landlock_apply(const struct sandbox_plan *plan, int abi, struct error *error);
