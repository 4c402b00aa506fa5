/* Reads a list of rules. Private to this directory. */
#pragma once

#include "common/policy/layer.h"
#include "common/zon/read.h"

/* Reads a name or a pattern, as in a rule. */
int policy_parse_pattern(const struct zon_value *value, char **pattern, struct error *error);

int policy_parse_rules(const struct zon_value *list, struct policy_layer *layer,
                       struct error *error);
