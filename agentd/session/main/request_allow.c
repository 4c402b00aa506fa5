/* Serves `chock allow`: the gate decides and logs the grant as it would one use of the action. */
#include "agentd/session/main/requests.h"

#include "agentd/protocol/session_messages.h"
#include "agentd/session/plan/named_addresses.h"
#include "common/base/text.h"
#include "common/policy/catalogue.h"

#include <string.h>

static int check_reach(const struct policy *built_under, const char *action, struct error *error)
{
    if (!catalogue_has_action(action)) {
        return error_set(error, "Chock has no action %s", action);
    }
    if (text_starts_with(action, "workspace.")) {
        return error_set(error, "%s is approved each time, and never in advance", action);
    }
    if (!grants_apply_to(action)) {
        return error_set(error,
                         "%s is decided when a session starts, so it needs a rule in "
                         "chock.zon and a new session",
                         action);
    }
    if (text_starts_with(action, "net.") && !text_starts_with(action, ACTION_FETCH ".") &&
        policy_settings(built_under)->net_router == POLICY_NET_NONE) {
        return error_set(error,
                         "its sandbox has no relay, because the policy sets .router = .none");
    }
    return 0;
}

/* The tool that usually asks for the action, since a rule may be for that tool alone. */
static char *usual_tool(const char *action)
{
    AUTO_STRINGS struct strings labels = {0};
    strings_split(&labels, action, strlen(action), '.');
    if (text_starts_with(action, "call.")) {
        return xstrdup(labels.items[1]);
    }
    if (text_starts_with(action, "mcp.")) {
        return xasprintf("mcp__%s__%s", labels.items[1], labels.items[3]);
    }
    return xstrdup(text_starts_with(action, ACTION_FETCH ".") ? "fetch_url" : POLICY_COMMAND_TOOL);
}

int request_allow(struct session *session, int client, const cJSON *request, struct error *error)
{
    const char *action = json_string_or(request, "action", "");
    if (!session->has_log) {
        return error_set(error, "it is still starting");
    }
    if (action_check_name(action, error) < 0 ||
        check_reach(session->at_start.policy, action, error) < 0) {
        return -1;
    }
    AUTO_FREE char *tool = usual_tool(action);
    struct gate_request wanted = {.action = action, .tool = tool, .by_person = GRANT_METHOD};
    AUTO_PERMIT struct permit *permit = NULL;
    if (gate_pass(session->oversight.gate, &wanted, &permit, error) < 0 ||
        recorder_link_sync(session->oversight.link, error) < 0 ||
        grants_add(gate_grants(session->oversight.gate), action, error) < 0) {
        return -1;
    }
    client_link_reconsider(session->oversight.clients, action);
    AUTO_JSON cJSON *done = message_body(MESSAGE_DONE);
    return channel_send(client, done, error);
}
