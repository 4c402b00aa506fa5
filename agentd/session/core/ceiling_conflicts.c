#include "agentd/session/core/ceiling_conflicts.h"

#include "common/base/text.h"

const struct policy_rule *ceiling_conflicts_find_halt(const struct policy_layer *layer)
{
    const struct policy_rule *halt = NULL;
    for (size_t index = 0; index < layer->rule_count; index++) {
        const struct policy_rule *rule = &layer->rules[index];
        if (rule->decision != POLICY_DENY) {
            return NULL;
        }
        if (rule->action == NULL && rule->tool == NULL && rule->model == NULL &&
            rule->agent_kind == NULL) {
            halt = rule;
        }
    }
    return halt;
}

static bool denies_command(const struct policy *policy, const char *action)
{
    struct policy_key key = {.action = action, .tool = POLICY_COMMAND_TOOL};
    return policy_decide(policy, &key).decision == POLICY_DENY;
}

/* A sandbox masks the programs that are denied by name, since its commands start others unseen. */
static const char *find_unmasked_program(const struct policy *built_under,
                                         const struct policy *policy)
{
    for (size_t position = 0; position < policy_layer_count(policy); position++) {
        const struct policy_layer *layer = policy_layer_at(policy, position);
        for (size_t index = 0; index < layer->rule_count; index++) {
            const char *action = layer->rules[index].action;
            if (action != NULL && text_starts_with(action, "exec.path.") &&
                !text_ends_with(action, "*") && denies_command(policy, action) &&
                !denies_command(built_under, action)) {
                return action;
            }
        }
    }
    return NULL;
}

char *ceiling_conflicts_describe(const struct session_confinement *confinement,
                                 const struct policy *policy)
{
    const struct policy *built_under = confinement->built_under;
    const char *hidden = hidden_paths_find_new(&policy_settings(built_under)->hidden,
                                               &policy_settings(policy)->hidden);
    if (hidden != NULL) {
        return xasprintf("adds %s to .deny_read, or takes an exception to it away", hidden);
    }
    const char *program = find_unmasked_program(built_under, policy);
    if (program != NULL) {
        return xasprintf("denies %s, which this sandbox does not mask", program);
    }
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        if (limits_resolve(&confinement->limits, policy, limit) <
            limits_resolve(&confinement->limits, built_under, limit)) {
            return xasprintf("lowers .%s", limits_name(limit));
        }
    }
    return NULL;
}
