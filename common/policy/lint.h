/* Finds rules that load but do not do what their author meant. */
#pragma once

#include "common/policy/policy.h"

/* Why no key ever holds this action, or one below this pattern; NULL if some key can. */
char *policy_lint_action(const char *pattern);

/* Adds a "FILE:LINE:COLUMN: remark" for each rule of the layer that matches nothing. */
void policy_lint_layer(const struct policy_layer *layer, struct strings *remarks);

/* Adds one for each rule of chock.zon or the flags that another layer overrules with a narrower. */
void policy_lint_overruled(const struct policy *policy, struct strings *remarks);
