#include "common/policy/diff.h"

#include "common/policy/action.h"
#include "common/policy/diff_rules.h"
#include "common/policy/diff_settings.h"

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

static bool holds_back(const struct policy_rule *rule, const char *family)
{
    if (rule->decision == POLICY_ALLOW || rule->action == NULL) {
        return rule->decision != POLICY_ALLOW;
    }
    AUTO_FREE char *members = xasprintf("%s.*", family);
    return action_matches(members, rule->action) || action_matches(rule->action, members);
}

void policy_uncapped_families(const struct policy_layer *ceiling, struct strings *families)
{
    static const char *const known[] = {
        "call",       "exec",      "git",     "net.connect", "net.serve",
        "net.fetch",  "mcp",       "secret",  "provider",    "model.endpoint",
        "model.tool", "workspace", "sandbox",
    };
    for (size_t family = 0; family < ARRAY_LENGTH(known); family++) {
        bool capped = false;
        for (size_t index = 0; !capped && index < ceiling->rule_count; index++) {
            capped = holds_back(&ceiling->rules[index], known[family]);
        }
        if (!capped) {
            strings_add(families, known[family]);
        }
    }
}
