/* Every kind of policy file and config.zon. A further ceiling widens no decision. */
#include "agentd/state/config.h"
#include "common/policy/lint.h"
#include "tests/fuzz/fuzz.h"

static void check_narrows(const struct policy *before, const struct policy *after,
                          const char *action)
{
    const struct policy_key key = {.action = action, .tool = "run_command"};
    REQUIRE(policy_decide(after, &key).decision <= policy_decide(before, &key).decision);
}

static void try_as(enum policy_layer_kind kind, const char *bytes, size_t length)
{
    AUTO_POLICY struct policy *before = policy_create();
    AUTO_POLICY struct policy *after = policy_create();
    if (policy_add_text(after, kind, "input", bytes, length, IGNORED) < 0) {
        return;
    }
    policy_resolve_limits(after, NULL, 64, UINT64_C(1) << 40);
    const struct policy_layer *layer = policy_find_layer(after, kind);
    AUTO_STRINGS struct strings warnings = {0};
    policy_layer_warnings(layer, INT64_C(1900000000000), &warnings);
    policy_lint_layer(layer, &warnings);
    policy_lint_doubts(layer, &warnings);
    policy_lint_overruled(after, &warnings);
    if (!policy_layer_kind_caps(kind) || layer->defaults != NULL) {
        return;
    }
    check_narrows(before, after, "exec.path.sh");
    check_narrows(before, after, "net.connect.com.example.443");
    for (size_t index = 0; index < layer->rule_count; index++) {
        if (layer->rules[index].action != NULL) {
            check_narrows(before, after, layer->rules[index].action);
        }
    }
}

void fuzz_one(const char *bytes, size_t length)
{
    try_as(POLICY_LAYER_PROJECT, bytes, length);
    try_as(POLICY_LAYER_ORG, bytes, length);
    try_as(POLICY_LAYER_GROUP, bytes, length);
    AUTO_CONFIG struct config config = {0};
    config_parse("input", bytes, length, "/home/developer", &config, IGNORED);
}
