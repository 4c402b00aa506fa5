#include "agentd/session/agent/subagent.h"

#include "agentd/session/agent/excerpt.h"
#include "agentd/session/agent/loop.h"
#include "agentd/session/agent/reviewer.h"
#include "agentd/session/agent/system_prompt.h"
#include "common/base/text.h"
#include "common/evidence/events.h"
#include "common/policy/citation.h"

#include <inttypes.h>
#include <string.h>

#define DEFAULT_KIND "subagent"

enum { LONGEST_KIND = 64, DEEPEST = 32 };

static int check_allowed(const struct agent *parent, const char *kind, struct error *error)
{
    AUTO_POLICY struct policy *policy = gate_copy_policy(parent->oversight.gate);
    const struct policy_settings *settings = policy_settings(policy);
    size_t plain = strspn(kind, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    if (policy_project_agent(policy_project(policy), kind) == NULL &&
        (kind[plain] != '\0' || plain > LONGEST_KIND)) {
        return error_set(error, "a kind has up to 64 letters, digits, hyphens and underscores");
    }
    if (text_equal(kind, POLICY_MAIN_AGENT) || text_equal(kind, REVIEWER_KIND)) {
        return error_set(error, "the kind %s is reserved; choose another", kind);
    }
    int64_t deepest = settings->max_depth < DEEPEST ? settings->max_depth : DEEPEST;
    if (parent->depth >= deepest) {
        error_set(error, "subagents may go %" PRId64 " deep", deepest);
        return settings->max_depth > DEEPEST
                   ? -1
                   : policy_blame_setting(policy, "subagents.max_depth", (double)deepest, error);
    }
    if (parent->subagent_count >= settings->max_width) {
        error_set(error, "an agent may start %" PRId64 " subagents", settings->max_width);
        return policy_blame_setting(policy, "subagents.max_width", (double)settings->max_width,
                                    error);
    }
    return 0;
}

static int open_log(struct agent *child, struct error *error)
{
    const struct agent *parent = child->parent;
    struct oversight *own = &child->oversight;
    AUTO_JSON cJSON *start = session_start_event(parent->sandbox->session);
    json_set_string(start, "kind", "subagent");
    json_set_string(start, "agent_kind", child->kind);
    if (recorder_link_open_child(parent->oversight.link, start, &own->link, error) < 0) {
        return -1;
    }
    own->gate = gate_create_child(parent->oversight.gate, parent->kind, own->link);
    own->clients = parent->oversight.clients;
    return 0;
}

static int prepare(struct agent *agent, const char *task, struct error *error)
{
    const struct model_choice *choice = &agent->parent->model.access.choice;
    if (session_record_policy(agent->sandbox->session, &agent->oversight, error) < 0 ||
        agent_take_task(agent, task, NULL, error) < 0 ||
        agent_init(agent, choice->name, choice->model, error) < 0 ||
        agent_connect(agent, error) < 0) {
        return -1;
    }
    return system_prompt_give(agent, error);
}

static int close_log(struct agent *child, struct ending ending, const struct error *failure,
                     struct error *error)
{
    agent_finish(child);
    gate_destroy(child->oversight.gate);
    AUTO_JSON cJSON *end = message_body(EVENT_SESSION_END);
    json_set_string(end, "outcome", ending.outcome);
    json_set_integer(end, "status", ending.status);
    if (error_is_set(failure)) {
        json_set_string(end, "error", failure->message);
    }
    int result = recorder_link_seal(child->oversight.link, end, error);
    recorder_link_destroy(child->oversight.link);
    return result;
}

int subagent_spawn(struct tool_use *use, struct error *error)
{
    if (permit_require(use->permit, "call.spawn_agent", use->subject, error) < 0) {
        return -1;
    }
    struct agent *parent = use->agent;
    const char *kind = json_string_or(use->arguments, "kind", "");
    const char *task = json_string(use->arguments, "task");
    struct agent child = {
        .confinement = parent->confinement,
        .sandbox = parent->sandbox,
        .parent = parent,
        .kind = kind[0] != '\0' ? kind : DEFAULT_KIND,
        .depth = parent->depth + 1,
        .max_turns = parent->max_turns,
    };
    if (task[0] == '\0') {
        return error_set(error, "the task is empty");
    }
    if (check_allowed(parent, child.kind, error) < 0 || open_log(&child, error) < 0) {
        return -1;
    }
    parent->subagent_count++;
    budget_init_slice(&child.budget, &parent->budget);
    struct error failure = {0};
    struct ending ending = prepare(&child, task, &failure) < 0
                               ? loop_ending_of(&child, &failure)
                               : loop_run(&child, task, NULL, &failure);
    excerpt_of(child.answer != NULL ? child.answer : "[the subagent said nothing]",
               parent->output_limit, &use->result);
    if (close_log(&child, ending, &failure, error) < 0) {
        return -1;
    }
    return ending.status == 0 ? 0 : error_set(error, "The subagent stopped: %s", failure.message);
}
