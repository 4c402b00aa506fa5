#include "agentd/session/agent/promise.h"

#include "common/evidence/events.h"
#include "common/policy/lint.h"

#include <string.h>

enum { MOST_PROMISES = 256, LONGEST_ACTION = 512 };

static int read_promise(const cJSON *event, struct policy_layer **layer, struct error *error)
{
    AUTO_STRINGS struct strings rules = {0};
    strings_addf(&rules, "%s=%s", json_string_or(event, "action", ""),
                 json_string_or(event, "decision", ""));
    return policy_layer_from_rules(POLICY_LAYER_PROMISE, "restrict_self", &rules, layer, error);
}

/* An agent that is told that it gave up a right must really have. */
static int check_promise(const cJSON *event, struct error *error)
{
    AUTO_LAYER struct policy_layer *layer = NULL;
    AUTO_STRINGS struct strings remarks = {0};
    if (read_promise(event, &layer, error) < 0) {
        return -1;
    }
    policy_lint_layer(layer, &remarks);
    return remarks.count > 0 ? error_set(error, "%s", remarks.items[0]) : 0;
}

/* Each promise is a layer of its own, so that a later, more specific one cannot outrank it. */
static int bind_promise(struct agent *agent, const cJSON *event, struct error *error)
{
    AUTO_LAYER struct policy_layer *layer = NULL;
    if (read_promise(event, &layer, error) < 0) {
        return -1;
    }
    agent->promise_count++;
    return gate_narrow(agent->oversight.gate, layer, event, error);
}

int promise_make(struct tool_use *use, struct error *error)
{
    const char *action = json_string(use->arguments, "action");
    const char *name = json_string(use->arguments, "decision");
    enum policy_decision decision = POLICY_DENY;
    if (permit_require(use->permit, "call.restrict_self", use->subject, error) < 0 ||
        policy_decision_parse(name, &decision, error) < 0) {
        return -1;
    }
    if (decision == POLICY_ALLOW) {
        return error_set(error, "restrict_self only narrows: allow can neither grant nor lift");
    }
    if (use->agent->promise_count >= MOST_PROMISES || strlen(action) > LONGEST_ACTION) {
        return error_set(error, "an agent may make 256 promises, of 512 bytes each");
    }
    AUTO_JSON cJSON *event = message_body(EVENT_PROMISE);
    json_set_string(event, "action", action);
    json_set_string(event, "decision", name);
    json_set_string(event, "reason", json_string(use->arguments, "reason"));
    if (check_promise(event, error) < 0 || bind_promise(use->agent, event, error) < 0) {
        return -1;
    }
    buffer_printf(&use->result, "From now on %s is at most %s.", action, name);
    return 0;
}

int promise_inherit(struct agent *agent, const cJSON *promise, struct error *error)
{
    AUTO_JSON cJSON *event = message_body(EVENT_PROMISE);
    json_set_string(event, "action", json_string(promise, "action"));
    json_set_string(event, "decision", json_string(promise, "decision"));
    json_set_bool(event, "inherited", true);
    return bind_promise(agent, event, error);
}
