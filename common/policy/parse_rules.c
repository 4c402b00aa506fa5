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

typedef int subject_setter(struct policy_rule *rule, const char *text, struct error *error);

/* Reads a .host or a .program. */
static int parse_subject(const struct zon_value *value, subject_setter *set,
                         struct policy_rule *rule, struct error *error)
{
    AUTO_FREE char *text = NULL;
    if (value == NULL) {
        return 0;
    }
    if (rule->action != NULL) {
        return zon_error(error, value->name_place,
                         "a rule has only one of .action, .host and .program");
    }
    if (zon_read_name(value, &text, error) < 0) {
        return -1;
    }
    return set(rule, text, error) < 0 ? zon_locate(error, value->place) : 0;
}

static int parse_rule(const struct zon_value *item, struct policy_rule *rule, struct error *error)
{
    static const char *const fields[] = {
        "decision", "action", "host", "program", "tool", "model", "agent_kind", "reason", NULL,
    };
    rule->line = item->place.line;
    rule->column = item->place.column;
    if (zon_check_struct(item, fields, 1, error) < 0 ||
        policy_parse_pattern(zon_field(item, "action"), &rule->action, error) < 0 ||
        parse_subject(zon_field(item, "host"), policy_rule_set_host, rule, error) < 0 ||
        parse_subject(zon_field(item, "program"), policy_rule_set_program, rule, error) < 0 ||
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
