#include "agentd/denials/remedy.h"

#include "common/base/text.h"
#include "common/policy/verdict.h"
#include "common/zon/write.h"

#include <stdlib.h>

static char *narrowest_rule(const struct denial *denial)
{
    bool is_main = text_equal(denial->agent_kind, POLICY_MAIN_AGENT);
    const char *const parts[][2] = {
        {"action", denial->name},
        {"tool", denial->tool},
        {"agent_kind", is_main ? NULL : denial->agent_kind},
    };
    struct buffer rule = {0};
    buffer_append_text(&rule, ".{ ");
    for (size_t index = 0; index < ARRAY_LENGTH(parts); index++) {
        if (parts[index][1] != NULL) {
            buffer_printf(&rule, ".%s = ", parts[index][0]);
            zon_append_string(&rule, parts[index][1]);
            buffer_append_text(&rule, ", ");
        }
    }
    buffer_append_text(&rule, ".decision = .allow },");
    return buffer_steal(&rule);
}

static void remedy_by_rule(const struct denial *denial, const struct policy *policy,
                           struct remedy *remedy)
{
    struct policy_key key = {denial->name, denial->tool, denial->model, denial->agent_kind};
    if (policy_decide(policy, &key).decision == POLICY_ALLOW) {
        remedy->advice = xstrdup("today's policy allows it, unless a flag or a promise narrows it");
        return;
    }
    size_t count = 0;
    AUTO_FREE struct policy_answer *answers = policy_explain(policy, &key, &count);
    const struct policy_answer *cap = NULL;
    const struct policy_answer *rival = NULL;
    for (size_t index = 0; index < count; index++) {
        const struct policy_answer *answer = &answers[index];
        if (!answer->counts || answer->rule->decision == POLICY_ALLOW) {
            continue;
        }
        if (policy_layer_kind_caps(answer->layer->kind)) {
            cap = cap == NULL || answer->rule->decision < cap->rule->decision ? answer : cap;
        } else if (answer->layer->kind == POLICY_LAYER_PROJECT &&
                   text_equal(answer->rule->action, denial->name)) {
            rival = answer;
        }
    }
    const struct policy_answer *named = cap != NULL ? cap : rival;
    AUTO_FREE char *place = named != NULL ? policy_rule_place(named->layer, named->rule) : NULL;
    const char *who =
        policy_verdict_remedy(&(struct policy_verdict){.source = cap != NULL ? cap->layer : NULL});
    remedy->capped = cap != NULL;
    if (cap != NULL && cap->rule->decision == POLICY_DENY) {
        remedy->advice = xasprintf("the ceiling forbids it (%s). %s", place, who);
    } else if (cap != NULL) {
        remedy->advice = xasprintf("the ceiling holds it to %s (%s). %s",
                                   policy_decision_name(cap->rule->decision), place, who);
    } else {
        remedy->rule = narrowest_rule(denial);
        remedy->advice = rival != NULL ? xasprintf("in place of the rule at %s", place) : NULL;
    }
}

static char *advise_on_path(const char *path, const struct grants *grants)
{
    const char *objection = grants_objection(grants, path);
    if (objection != NULL) {
        return xasprintf("it cannot be added: %s", objection);
    }
    struct buffer advice = {0};
    buffer_append_text(&advice, "if it exists and is needed, add to config.zon: .read_paths = .{ ");
    zon_append_string(&advice, path);
    buffer_append_text(&advice, " }");
    return buffer_steal(&advice);
}

void remedy_find(const struct denial *denial, const struct policy *policy,
                 const struct grants *grants, struct remedy *remedy)
{
    *remedy = (struct remedy){0};
    switch (denial->cause) {
    case DENIED_BY_POLICY:
        remedy_by_rule(denial, policy, remedy);
        break;
    case DENIED_BY_RELAY:
        remedy->advice = xasprintf("no rule allows this: %s", denial->detail);
        break;
    case DENIED_SYSTEM_CALL:
        remedy->advice = xstrdup("no rule allows this system call");
        break;
    case DENIED_PATH:
        remedy->advice = advise_on_path(denial->name, grants);
        break;
    }
}

void remedy_finish(struct remedy *remedy)
{
    free(STEAL(remedy->rule));
    free(STEAL(remedy->advice));
}
