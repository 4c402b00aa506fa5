/* Taking denied programs out of the tree, so that no shell, link or copy reaches them. */
#pragma once

#include "common/policy/policy.h"
#include "sandbox/plan.h"

/*
 * Masks each program that a rule names exactly and the policy denies, in all that the plan shows.
 */
void masks_add_denied_programs(struct sandbox_plan *plan, const struct policy *policy);

/* The refusals of the first few such programs, each after a newline. NULL if there is none. */
char *masks_describe(const struct policy *policy);
