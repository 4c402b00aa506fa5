#include "agentd/session/mcp/server_permits.h"

#include "agentd/session/mcp/mcp.h"
#include "agentd/session/plan/named_addresses.h"
#include "common/base/text.h"
#include "common/policy/action.h"

#include <stdlib.h>

#define CONNECT "net.connect."

static enum policy_decision foresee(struct gate *gate, const char *action, const char *agent_kind)
{
    struct policy_key key = {action, MCP_SERVER_TOOL, NULL, agent_kind};
    return gate_foresee(gate, &key).decision;
}

static bool is_narrower(enum policy_decision decision, enum policy_decision than)
{
    return policy_decision_combine(decision, than) != than;
}

/* A server is one process, so a secret for one of its tools is for all of it. */
static bool is_for_server(const struct policy_secret *secret, const char *server)
{
    AUTO_FREE char *below = xasprintf("%s.", server);
    return action_matches(secret->to, server) || text_starts_with(secret->to, below);
}

bool server_permits_are_likely(const struct call *call)
{
    const char *server = call->server;
    const struct policy_project *project = policy_project(call->confinement->built_under);
    for (size_t index = 0; index < project->secret_count; index++) {
        if (is_for_server(&project->secrets[index], server)) {
            return true;
        }
    }
    AUTO_FREE char *network = xasprintf("%s.network", server);
    struct policy_key key = {.action = network, .tool = MCP_SERVER_TOOL};
    struct policy_verdict verdict = gate_foresee(call->oversight.gate, &key);
    return verdict.rule != NULL && verdict.decision != POLICY_DENY;
}

/* Takes `action`. */
static void note(struct server_permits *permits, struct gate *gate, char *action)
{
    struct server_permit held = {action, foresee(gate, action, POLICY_MAIN_AGENT)};
    *ARRAY_PUSH(permits->items, permits->count) = held;
}

void server_permits_note(struct server_permits *permits, const struct call *call,
                         const struct child *child)
{
    const char *server = call->server;
    const struct policy_project *project = policy_project(call->confinement->built_under);
    /* A secret that was meant for it counts even if it went without. */
    for (size_t index = 0; index < project->secret_count; index++) {
        const struct policy_secret *secret = &project->secrets[index];
        if (secret->bind == POLICY_BIND_HEADER
                ? child_has_relay(child)
                : is_for_server(secret, server) ||
                      action_matches(secret->to, child_action(child))) {
            note(permits, call->oversight.gate, action_join("secret.use", secret->name));
        }
    }
    if (child_has_relay(child)) {
        note(permits, call->oversight.gate, xasprintf("%s.network", server));
        permits->relay_gate = call->oversight.gate;
    }
}

static int check_rule(const struct server_permits *permits, struct gate *gate,
                      const char *agent_kind, const struct policy_rule *rule,
                      const struct ports *ports, struct error *error)
{
    AUTO_STRINGS struct strings actions = {0};
    for (size_t index = 0; index < ports->count; index++) {
        policy_rule_examples(rule, ports->items[index], &actions);
    }
    for (size_t index = 0; index < actions.count; index++) {
        const char *action = actions.items[index];
        if (text_starts_with(action, CONNECT) &&
            is_narrower(foresee(gate, action, agent_kind),
                        foresee(permits->relay_gate, action, POLICY_MAIN_AGENT))) {
            AUTO_FREE char *subject = policy_rule_subject(rule);
            return error_set(error, "%s is narrower for this agent than for the server", subject);
        }
    }
    return 0;
}

/* The relay cannot tell whose call a connection serves, so every rule must be as wide for both. */
static int check_connections(const struct server_permits *permits, struct gate *gate,
                             const char *agent_kind, struct error *error)
{
    AUTO_POLICY struct policy *policy = gate_copy_policy(gate);
    struct named_ports relayed;
    named_ports(policy, &relayed);
    for (size_t index = 0; index < policy_layer_count(policy); index++) {
        const struct policy_layer *layer = policy_layer_at(policy, index);
        for (size_t rule = 0; rule < layer->rule_count; rule++) {
            if (check_rule(permits, gate, agent_kind, &layer->rules[rule], &relayed.remote, error) <
                0) {
                return -1;
            }
        }
    }
    struct policy_rule any_host = {.action = (char[]){CONNECT "*"}};
    return check_rule(permits, gate, agent_kind, &any_host, &relayed.remote, error);
}

int server_permits_check(const struct server_permits *permits, struct gate *gate,
                         const char *agent_kind, struct error *error)
{
    if (permits->relay_gate != NULL && permits->relay_gate != gate &&
        check_connections(permits, gate, agent_kind, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < permits->count; index++) {
        const struct server_permit *held = &permits->items[index];
        AUTO_PERMIT struct permit *permit = NULL;
        struct gate_request request = {
            .action = held->action, .tool = MCP_SERVER_TOOL, .agent_kind = agent_kind};
        if (is_narrower(foresee(gate, held->action, agent_kind), held->decision) &&
            gate_pass(gate, &request, &permit, error) < 0) {
            return -1;
        }
    }
    return 0;
}

void server_permits_finish(struct server_permits *permits)
{
    for (size_t index = 0; index < permits->count; index++) {
        free(permits->items[index].action);
    }
    free(permits->items);
    *permits = (struct server_permits){0};
}
