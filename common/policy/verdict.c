#include "common/policy/verdict.h"

#include "common/base/text.h"
#include "common/policy/action.h"

char *policy_rule_place(const struct policy_layer *layer, const struct policy_rule *rule)
{
    return rule->line > 0 ? xasprintf("%s:%zu", layer->name, rule->line) : xstrdup(layer->name);
}

static const char *outcome_of(enum policy_decision decision)
{
    static const char *const outcomes[] = {
        [POLICY_DENY] = "is denied",
        [POLICY_AGENT_THEN_HUMAN] = "needs a reviewer agent's approval and then a person's",
        [POLICY_ASK] = "needs a person's approval",
        [POLICY_AGENT_REVIEW] = "needs a reviewer agent's approval",
        [POLICY_ALLOW] = "is allowed",
    };
    return outcomes[decision];
}

const char *policy_verdict_remedy(const struct policy_verdict *verdict)
{
    switch (verdict->source != NULL ? verdict->source->kind : POLICY_LAYER_SHIPPED) {
    case POLICY_LAYER_FLAGS:
        return "Leave that flag out to change this.";
    case POLICY_LAYER_PROJECT:
        return "The project can change that rule.";
    case POLICY_LAYER_ORG:
    case POLICY_LAYER_GROUP:
        return "Only the organisation can change this.";
    case POLICY_LAYER_CEILING:
        return "That file is a ceiling, so the project cannot change this.";
    case POLICY_LAYER_PROMISE:
        return "The session restricted itself, and that cannot be lifted.";
    default:
        return "The project can change this with a rule in chock.zon.";
    }
}

char *policy_verdict_refusal(const struct policy_verdict *verdict, const char *action)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s %s", action, outcome_of(verdict->decision));
    if (verdict->rule == NULL) {
        buffer_append_text(&text, ", because no rule grants it");
    } else {
        AUTO_FREE char *rule = policy_rule_describe(verdict->rule);
        AUTO_FREE char *place = policy_rule_place(verdict->source, verdict->rule);
        buffer_printf(&text, "%s the rule for %s (%s)",
                      verdict->decision == POLICY_DENY ? " by" : ", under", rule, place);
    }
    if (verdict->rule != NULL && text_starts_with(action, ACTION_ENDPOINT ".") &&
        verdict->rule->action != NULL && text_starts_with(verdict->rule->action, "net.")) {
        buffer_append_text(&text,
                           ", since that ceiling does not name the host as a model endpoint");
    }
    if (verdict->ancestor != NULL) {
        buffer_printf(&text, " for the ancestor agent %s", verdict->ancestor);
    }
    if (verdict->reason != NULL && verdict->reason[0] != '\0') {
        buffer_printf(&text, ": %s", verdict->reason);
    }
    buffer_printf(&text, "%s %s", text_ends_with(text.data, ".") ? "" : ".",
                  policy_verdict_remedy(verdict));
    for (size_t index = 0; index < text.length; index++) {
        if (text.data[index] == '\n') {
            text.data[index] = ' ';
        }
    }
    return buffer_steal(&text);
}

void policy_verdict_to_json(const struct policy_verdict *verdict, cJSON *object)
{
    json_set_string(object, "decision", policy_decision_name(verdict->decision));
    json_set_string(object, "layer", verdict->layer);
    json_set_string(object, "file", verdict->file);
    if (verdict->line > 0) {
        json_set_integer(object, "line", (int64_t)verdict->line);
    } else {
        json_set(object, "line", NULL);
    }
    if (verdict->rule != NULL && (verdict->rule->host != NULL || verdict->rule->program != NULL)) {
        AUTO_FREE char *rule = policy_rule_describe(verdict->rule);
        json_set_string(object, "rule", rule);
    }
    if (verdict->reason != NULL) {
        json_set_string(object, "reason", verdict->reason);
    }
}
