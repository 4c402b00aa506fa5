#include "common/policy/diff.h"

#include "common/base/text.h"
#include "common/policy/action.h"
#include "common/policy/diff_rules.h"
#include "common/policy/diff_settings.h"
#include "common/policy/index.h"

cJSON *policy_diff_create(void)
{
    cJSON *report = json_object();
    json_set(report, "widens", json_array());
    json_set(report, "narrows", json_array());
    return report;
}

void policy_diff_add(cJSON *report, const struct policy_change *change)
{
    diff_caps(report, change);
    diff_defaults(report, change);
    diff_settings(report, change);
}

static bool holds_back(const struct term *term, const char *family)
{
    if (term->rule->decision == POLICY_ALLOW || term->reach == TERM_ANY) {
        return term->rule->decision != POLICY_ALLOW;
    }
    AUTO_FREE char *members = xasprintf("%s.*", family);
    AUTO_FREE char *named = xasprintf("%s%s", term->name, term->reach == TERM_BELOW ? ".*" : "");
    return action_matches(members, named) || action_matches(named, members) ||
           (text_equal(family, ACTION_ENDPOINT) && term->rule->decision == POLICY_DENY &&
            holds_back(term, ACTION_CONNECT));
}

void policy_uncapped_families(const struct policy_layer *ceiling, struct strings *families)
{
    static const char *const known[] = {
        "call",       "exec",      "git",     "net.connect", "net.serve",
        "net.fetch",  "mcp",       "secret",  "provider",    "model.endpoint",
        "model.tool", "workspace", "sandbox",
    };
    const struct terms *terms = rule_index_terms(ceiling->index);
    for (size_t family = 0; family < ARRAY_LENGTH(known); family++) {
        bool capped = false;
        for (size_t index = 0; !capped && index < terms->count; index++) {
            capped = holds_back(&terms->items[index], known[family]);
        }
        if (!capped) {
            strings_add(families, known[family]);
        }
    }
}
