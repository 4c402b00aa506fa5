#include "common/policy/parse_rules.h"

#include "common/policy/action.h"

_Static_assert((int)POLICY_MAX_RULES == ZON_MAX_ITEMS, "zon_check_list bounds the rules");
_Static_assert((int)POLICY_MAX_BYTES == ZON_MAX_BYTES, "zon_parse bounds the file");

int policy_parse_pattern(const struct zon_value *value, char **pattern, struct error *error)
{
    if (zon_read_name(value, pattern, error) < 0) {
        return -1;
    }
    if (value != NULL && action_check_pattern(*pattern, error) < 0) {
        return zon_locate(error, value->place);
    }
    return 0;
}

static int parse_rule(const struct zon_value *item, struct policy_rule *rule, struct error *error)
{
    static const char *const fields[] = {
        "decision", "action", "tool", "model", "agent_kind", "reason", NULL,
    };
    rule->line = item->place.line;
    rule->column = item->place.column;
    if (zon_check_struct(item, fields, 1, error) < 0 ||
        policy_parse_pattern(zon_field(item, "action"), &rule->action, error) < 0 ||
        policy_parse_pattern(zon_field(item, "tool"), &rule->tool, error) < 0 ||
        policy_parse_pattern(zon_field(item, "model"), &rule->model, error) < 0 ||
        policy_parse_pattern(zon_field(item, "agent_kind"), &rule->agent_kind, error) < 0 ||
        zon_read_text(zon_field(item, "reason"), &rule->reason, error) < 0) {
        return -1;
    }
    return zon_read_choice(zon_field(item, "decision"), ZON_ENUM, policy_decision_names,
                           &rule->decision, error);
}

int policy_parse_rules(const struct zon_value *list, struct policy_layer *layer,
                       struct error *error)
{
    if (zon_check_list(list, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < zon_count(list); index++) {
        struct policy_rule *rule = ARRAY_PUSH(layer->rules, layer->rule_count);
        if (parse_rule(&list->items[index], rule, error) < 0) {
            return -1;
        }
    }
    return 0;
}
