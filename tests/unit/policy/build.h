/* Builds policies from text, for tests. */
#pragma once

#include "common/base/text.h"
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

/* Writes one part of a rule as a field. An action of "host:HOST" becomes a .host. */
static inline void write_part(struct buffer *text, const char *field, const char *value)
{
    if (value != NULL && text_starts_with(value, POLICY_HOST_PREFIX)) {
        buffer_printf(text, ", .host = \"%s\"", value + strlen(POLICY_HOST_PREFIX));
    } else if (value != NULL) {
        buffer_printf(text, ", .%s = \"%s\"", field, value);
    }
}
