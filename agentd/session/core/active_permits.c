#include "agentd/session/core/active_permits.h"

#include "agentd/session/core/call.h"
#include "common/base/text.h"
#include "common/evidence/events.h"
#include "common/policy/action.h"

#include <stdlib.h>

#define SECRET_PREFIX "secret.use."

struct active_permits {
    const char *root;
    const char *directory;
    struct strings lineage; /* The kinds of the agents at work, from the first one down. */
    cJSON *decisions;       /* The latest permitting event for each key that can last. */
    cJSON *calls;           /* Those that run: [{call, tool, actions}]. */
};

struct active_permits *active_permits_create(const char *root, const char *directory)
{
    struct active_permits *permits = xmalloc(sizeof(*permits));
    permits->root = root;
    permits->directory = directory;
    permits->decisions = json_object();
    permits->calls = json_array();
    strings_add(&permits->lineage, POLICY_MAIN_AGENT);
    return permits;
}

static bool lasts_for_the_session(const char *action)
{
    return text_starts_with(action, "sandbox.") || text_starts_with(action, "provider.") ||
           text_starts_with(action, "model.endpoint.");
}

static bool lasts_for_a_call(const char *action)
{
    return text_starts_with(action, "exec.") || text_starts_with(action, "git.") ||
           text_starts_with(action, "call.") || text_starts_with(action, SECRET_PREFIX);
}

static void add_decision(struct active_permits *permits, const cJSON *event)
{
    const char *action = json_string_or(event, "action", "");
    if (json_is_true(event, "permitted") &&
        (lasts_for_the_session(action) || lasts_for_a_call(action))) {
        AUTO_FREE char *key =
            xasprintf("%s\n%s\n%s\n%s", action, json_string_or(event, "tool", ""),
                      json_string_or(event, "model", ""), json_string_or(event, "agent_kind", ""));
        json_set(permits->decisions, key, json_copy(event));
    }
}

static void add_name(cJSON *actions, char *action)
{
    if (action != NULL) {
        json_set_bool(actions, action, true);
    }
    free(action);
}

/* Every name that the call may have been decided under. Only one that really was will count. */
static void add_call(struct active_permits *permits, const cJSON *event)
{
    const char *tool = json_string_or(event, "tool", "");
    const char *program = json_string(event, "program");
    AUTO_STRINGS struct strings argv = {0};
    JSON_FOR (word, json_get(event, "argv")) {
        strings_add(&argv, word->valuestring);
    }
    cJSON *call = json_push(permits->calls, json_object());
    json_set_integer(call, "call", json_integer(event, "call", 0));
    json_set_string(call, "tool", tool);
    cJSON *actions = json_set(call, "actions", json_object());
    add_name(actions, action_join("call", tool));
    if (program != NULL) {
        add_name(actions, call_name_program(permits->root, permits->root, program));
    }
    if (argv.count > 0) {
        add_name(actions, call_name_program(permits->root, permits->root, argv.items[0]));
        add_name(actions, call_name_program(permits->root, permits->directory, argv.items[0]));
        add_name(actions, action_git(strings_vector(&argv)));
    }
}

static void end_call(struct active_permits *permits, const cJSON *event)
{
    cJSON *call = NULL;
    JSON_EACH (call, permits->calls) {
        if (json_integer(call, "call", 0) == json_integer(event, "call", -1)) {
            cJSON_Delete(cJSON_DetachItemViaPointer(permits->calls, call));
            return;
        }
    }
}

void active_permits_add(struct active_permits *permits, const cJSON *event)
{
    const char *type = json_string(event, "type");
    struct strings *lineage = &permits->lineage;
    if (text_equal(type, EVENT_DECISION)) {
        add_decision(permits, event);
    } else if (text_equal(type, EVENT_CALL_START)) {
        add_call(permits, event);
    } else if (text_equal(type, EVENT_CALL_END)) {
        end_call(permits, event);
    } else if (text_equal(type, EVENT_SESSION_START) && json_string(event, "agent_kind") != NULL) {
        strings_add(lineage, json_string(event, "agent_kind"));
    } else if (text_equal(type, EVENT_SESSION_END) && lineage->count > 1) {
        free(STEAL(lineage->items[lineage->count - 1]));
        lineage->count--;
    }
}

static bool is_in_use(const struct active_permits *permits, const struct policy_key *key)
{
    JSON_FOR (call, permits->calls) {
        /* The log does not say which call was given a secret, so any of the tool's may hold it. */
        if ((json_is_true(json_get(call, "actions"), key->action) ||
             text_starts_with(key->action, SECRET_PREFIX)) &&
            (key->tool == NULL || text_equal(json_string(call, "tool"), key->tool))) {
            return true;
        }
    }
    return lasts_for_the_session(key->action);
}

/* A subagent may do only what its ancestors may. One that has ended holds nothing. */
static enum policy_decision decide(const struct active_permits *permits,
                                   const struct policy *policy, struct policy_key key,
                                   struct policy_verdict *narrowest)
{
    const char *own_kind = key.agent_kind;
    enum policy_decision decision = POLICY_ALLOW;
    for (size_t index = 0; index < permits->lineage.count; index++) {
        key.agent_kind = permits->lineage.items[index];
        struct policy_verdict verdict = policy_decide(policy, &key);
        *narrowest = index == 0 || verdict.decision < narrowest->decision ? verdict : *narrowest;
        decision = policy_decision_combine(decision, verdict.decision);
        if (text_equal(key.agent_kind, own_kind)) {
            return decision;
        }
    }
    return POLICY_ALLOW;
}

const char *active_permits_find_lost(const struct active_permits *permits,
                                     const struct policy *policy, struct policy_verdict *verdict)
{
    JSON_FOR (event, permits->decisions) {
        struct policy_key key = {json_string(event, "action"), json_string(event, "tool"),
                                 json_string(event, "model"), json_string(event, "agent_kind")};
        enum policy_decision then = POLICY_ALLOW;
        policy_decision_parse(json_string_or(event, "decision", ""), &then, &(struct error){0});
        if (is_in_use(permits, &key) &&
            policy_decision_combine(then, decide(permits, policy, key, verdict)) != then) {
            return key.action;
        }
    }
    return NULL;
}

void active_permits_destroy(struct active_permits *permits)
{
    if (permits != NULL) {
        strings_finish(&permits->lineage);
        json_release(&permits->decisions);
        json_release(&permits->calls);
        free(permits);
    }
}
