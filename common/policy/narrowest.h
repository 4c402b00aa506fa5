/* Writes the rule that allows one thing and as little else as a rule can. */
#pragma once

#include "common/policy/policy.h"

/* An entry for .rules, in ASCII and with its comma. It names the key's tool, but not its model. */
NEVER_NULL char *policy_narrowest_rule(const struct policy_key *key);
