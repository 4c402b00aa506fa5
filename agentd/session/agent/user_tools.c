#include "agentd/session/agent/user_tools.h"

#include "agentd/protocol/session_messages.h"
#include "agentd/session/intake/lasting.h"
#include "agentd/session/mcp/hooks.h"
#include "common/base/text.h"
#include "common/evidence/events.h"

#include <string.h>

enum { LONGEST_QUESTION = 8 << 10 };

int user_tools_ask(struct tool_use *use, struct error *error)
{
    const char *question = json_string(use->arguments, "question");
    AUTO_JSON cJSON *query = message_body(MESSAGE_QUERY);
    AUTO_JSON cJSON *reply = NULL;
    if (permit_require(use->permit, "call.ask_user", use->subject, error) < 0) {
        return -1;
    }
    if (strlen(question) > LONGEST_QUESTION) {
        return error_set(error, "the question is longer than 8 KiB");
    }
    json_set_string(query, "text", question);
    if (use->agent->sandbox->session->start.can_ask &&
        client_link_query(use->agent->oversight.clients, query, &reply, error) < 0) {
        return -1;
    }
    const char *answer = json_string_or(reply, "text", "");
    if (answer[0] == '\0') {
        return error_set(error, "Nobody answered. Use your own judgement, and say what you chose.");
    }
    buffer_append_text(&use->result, answer);
    return 0;
}

void user_tools_quiesce(struct agent *agent)
{
    struct checkpoints *checkpoints = &agent->sandbox->checkpoints;
    agent_disconnect(agent);
    agent_sandbox_close(agent->sandbox);
    checkpoints->due = checkpoints->last.tree[0] != '\0';
    checkpoints_take(checkpoints, agent->turn);
    sandbox_release(&checkpoints->sandbox);
}

int user_tools_offer_work(struct agent *agent, const char *tool, enum apply_result *result,
                          struct error *error)
{
    static const char *const names[] = {
        [APPLY_NOTHING] = "nothing",
        [APPLY_REFUSED] = "refused",
        [APPLY_PARTLY] = "kept",
        [APPLY_WHOLLY] = "applied",
    };
    struct policy_key asker = {.tool = tool, .model = agent->model.name};
    agent->sandbox->offered = agent->sandbox->checkpoints.last;
    if (apply_request(agent->sandbox->session, &asker, result, error) < 0) {
        return -1;
    }
    AUTO_JSON cJSON *event = message_body(EVENT_APPLY);
    json_set_string(event, "result", names[*result]);
    agent_emit(agent, event);
    return 0;
}

/* Later work must be measured from what has landed, so it starts from the real project again. */
static int reopen(struct agent *agent, struct error *error)
{
    struct session *session = agent->sandbox->session;
    if (workspace_is_discarded(session->workspace)) {
        checkpoints_finish(&agent->sandbox->checkpoints);
        agent->sandbox->offered = (struct checkpoint){0};
        if (lasting_open_again(session, error) < 0) {
            return -1;
        }
    }
    return agent_sandbox_open(agent->sandbox, error) < 0 ? -1 : agent_connect(agent, error);
}

/* A hook that would keep finished work from being offered cannot be avoided by asking early. */
static int pass_end_hooks(struct tool_use *use, struct error *error)
{
    struct agent *agent = use->agent;
    AUTO_HOOK_VERDICT struct hook_verdict verdict = {0};
    struct hook_trigger trigger = {
        .event = POLICY_HOOK_SESSION_END,
        .model = agent->model.name,
        .only_refusing = true,
    };
    agent_disconnect(agent); /* So that no command changes what the hooks have seen. */
    if (hooks_run(&agent->oversight, agent->confinement, &trigger, &verdict, &agent->fault) < 0 ||
        (verdict.refusal != NULL && agent_connect(agent, &agent->fault) < 0)) {
        return error_set(error, "%s", agent->fault.message);
    }
    buffer_append_text(&use->result, verdict.note != NULL ? verdict.note : "");
    return verdict.refusal != NULL ? error_set(error, "%s", verdict.refusal) : 0;
}

int user_tools_request_action(struct tool_use *use, struct error *error)
{
    static const char *const accounts[] = {
        [APPLY_NOTHING] = "There is no work to apply.",
        [APPLY_REFUSED] = "The work was not applied, and is kept.",
        [APPLY_PARTLY] = "The work is approved. The user has been told how to finish landing it.",
        [APPLY_WHOLLY] = "The work was applied. Your copy is now of the project with it.",
    };
    struct agent *agent = use->agent;
    if (!text_equal(json_string(use->arguments, "action"), ACTION_APPLY)) {
        return error_set(error, "the only action that can be requested is " ACTION_APPLY);
    }
    if (agent->parent != NULL) {
        return error_set(error, "a subagent cannot apply work; say so in your answer instead");
    }
    if (pass_end_hooks(use, error) < 0) {
        return -1;
    }
    enum apply_result result = APPLY_NOTHING;
    user_tools_quiesce(agent);
    int offered = user_tools_offer_work(agent, use->name, &result, error);
    if (reopen(agent, &agent->fault) < 0) {
        return error_set(error, "%s", agent->fault.message);
    }
    if (offered == 0) {
        buffer_append_text(&use->result, accounts[result]);
    }
    return error_is_set(error) ? -1 : 0;
}
