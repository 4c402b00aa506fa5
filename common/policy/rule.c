#include "common/policy/rule.h"

#include "common/base/text.h"
#include "common/policy/action.h"
#include "common/policy/term.h"

#include <stdlib.h>
#include <string.h>

int policy_rule_set_host(struct policy_rule *rule, const char *host, struct error *error)
{
    rule->host = xstrdup(host);
    rule->hosts = xmalloc(sizeof(*rule->hosts));
    if (policy_hosts_parse(host, rule->hosts, error) < 0) {
        return -1;
    }
    rule->action = policy_hosts_action(ACTION_CONNECT, rule->hosts);
    return 0;
}

int policy_rule_set_program(struct policy_rule *rule, const char *program, struct error *error)
{
    rule->program = xstrdup(program);
    return action_of_program(program, &rule->action, error);
}

int policy_rule_parse_short(const char *text, struct policy_rule *rule, struct error *error)
{
    const char *equals = strrchr(text, '=');
    if (equals == NULL) {
        return error_set(error, "expected ACTION=DECISION, such as git.push=deny");
    }
    AUTO_FREE char *subject = xstrndup(text, (size_t)(equals - text));
    int result = 0;
    if (text_starts_with(subject, POLICY_HOST_PREFIX)) {
        result = policy_rule_set_host(rule, subject + strlen(POLICY_HOST_PREFIX), error);
    } else if (text_starts_with(subject, POLICY_PROGRAM_PREFIX)) {
        result = policy_rule_set_program(rule, subject + strlen(POLICY_PROGRAM_PREFIX), error);
    } else {
        rule->action = STEAL(subject);
        result = action_check_pattern(rule->action, error);
    }
    return result < 0 ? -1 : policy_decision_parse(equals + 1, &rule->decision, error);
}

char *policy_rule_subject(const struct policy_rule *rule)
{
    if (rule->host != NULL) {
        return xasprintf("host %s", rule->host);
    }
    if (rule->program != NULL) {
        return xasprintf("program %s", rule->program);
    }
    return xstrdup(rule->action != NULL ? rule->action : "every action");
}

char *policy_rule_describe(const struct policy_rule *rule)
{
    const char *const parts[][2] = {
        {"tool", rule->tool},
        {"model", rule->model},
        {"agent kind", rule->agent_kind},
    };
    AUTO_FREE char *subject = policy_rule_subject(rule);
    struct buffer text = {0};
    buffer_append_text(&text, subject);
    for (size_t index = 0; index < ARRAY_LENGTH(parts); index++) {
        if (parts[index][1] != NULL) {
            buffer_printf(&text, ", %s %s", parts[index][0], parts[index][1]);
        }
    }
    return buffer_steal(&text);
}

void policy_rule_examples(const struct policy_rule *rule, uint16_t any_port,
                          struct strings *actions)
{
    AUTO_TERMS struct terms terms = {0};
    terms_add_rule(&terms, rule);
    for (size_t index = 0; rule->action != NULL && index < terms.count; index++) {
        const struct term *term = &terms.items[index];
        AUTO_FREE char *name = xasprintf("%s%s", term->name, term->reach == TERM_BELOW ? ".*" : "");
        struct lookup key = {
            .name = name, .length = strlen(name), .port = term->port != 0 ? term->port : any_port};
        AUTO_FREE char *action = lookup_action(&key);
        strings_add(actions, action);
    }
}

char *policy_rule_example(const struct policy_rule *rule)
{
    AUTO_STRINGS struct strings actions = {0};
    policy_rule_examples(rule, TERM_USUAL_PORT, &actions);
    return actions.count > 0 ? xstrdup(actions.items[0]) : NULL;
}

void policy_rule_finish(struct policy_rule *rule)
{
    free(rule->action);
    free(rule->tool);
    free(rule->model);
    free(rule->agent_kind);
    free(rule->host);
    free(rule->program);
    free(rule->hosts);
    free(rule->reason);
    *rule = (struct policy_rule){0};
}
