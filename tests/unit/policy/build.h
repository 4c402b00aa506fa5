/* Builds policies from text, for tests. */
#pragma once

#include "common/policy/policy.h"
#include "tests/unit/unit.h"

/* Adds a file, named after its kind, that has these top-level fields. */
static inline void add_file(struct policy *policy, enum policy_layer_kind kind, const char *fields)
{
    struct error error;
    AUTO_FREE char *text = xasprintf(".{ %s }", fields);
    assert_ok(
        policy_add_text(policy, kind, policy_layer_kind_name(kind), text, strlen(text), &error));
}

/* Adds a layer of space-separated ACTION=DECISION rules, unless there are none. */
static inline void add_rules(struct policy *policy, enum policy_layer_kind kind, const char *rules)
{
    struct error error;
    AUTO_STRINGS struct strings list = {0};
    AUTO_LAYER struct policy_layer *layer = NULL;
    if (rules != NULL) {
        strings_split(&list, rules, strlen(rules), ' ');
        assert_ok(policy_layer_from_rules(kind, "rules", &list, &layer, &error));
        assert_ok(policy_add(policy, layer, &error));
    }
}
