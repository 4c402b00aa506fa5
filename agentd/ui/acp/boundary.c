#include "agentd/ui/acp/boundary.h"

#include "agentd/protocol/session_messages.h"
#include "agentd/ui/acp/agent_calls.h"
#include "agentd/ui/acp/agent_requests.h"
#include "agentd/ui/acp/prompt_blocks.h"
#include "agentd/ui/lines/dialogue.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#include <signal.h>
#include <stdlib.h>

enum { PATIENCE_MS = 3000, CANCEL_PATIENCE_MS = 10000, MOST_CALLS = 64 };

static void order(struct panel *panel, const char *verb)
{
    cJSON *message = message_body(MESSAGE_ORDER);
    json_set_string(message, "verb", verb);
    dialogue_tell(panel->session, message);
}

/* Tells the session whatever was waiting for the agent to open, or for an apply to end. */
static void catch_up(struct panel *panel)
{
    struct boundary *boundary = panel->boundary;
    if (boundary->apply == BOUNDARY_APPLY_WANTED && boundary->stage == BOUNDARY_OPEN) {
        boundary->apply = BOUNDARY_APPLY_ORDERED;
        order(panel, ORDER_APPLY);
    }
    if (boundary->owes_drained && boundary->apply != BOUNDARY_APPLY_ORDERED) {
        boundary->owes_drained = false;
        order(panel, ORDER_END);
        dialogue_tell(panel->session, message_body(MESSAGE_DRAINED));
    }
}

static void hear_agent(void *context, const cJSON *message)
{
    if (json_get(message, "method") != NULL) {
        agent_requests_hear(context, message);
    } else {
        agent_calls_take_answer(context, message);
        catch_up(context);
    }
}

static bool ensure_started(struct panel *panel)
{
    if (panel->session < 0 && panel_start(panel)) {
        panel->boundary->stage = BOUNDARY_STARTING;
    }
    return panel->session >= 0;
}

static void open_panel(struct panel *panel, bool replays)
{
    panel->boundary = xmalloc(sizeof(*panel->boundary));
    *panel->boundary = (struct boundary){
        .link = {.streams = {-1, -1, -1}, .hear = hear_agent, .context = panel},
        .replays = replays,
        .calls = json_array(),
        .settings = json_object(),
        .asked = json_array(),
    };
    ensure_started(panel);
}

static void prompt(struct panel *panel, const cJSON *blocks)
{
    struct boundary *boundary = panel->boundary;
    AUTO_FREE char *text = prompt_blocks_text(blocks);
    if (!ensure_started(panel)) {
        return;
    }
    if (boundary->stage == BOUNDARY_STOPPING) {
        panel_fail(panel, "the agent has just ended. Send that again once its session has");
    } else if (text_equal(text_trim(text), "/apply")) {
        boundary->apply = BOUNDARY_APPLY_WANTED;
        catch_up(panel);
    } else {
        cJSON *parameters = json_object();
        json_set(parameters, "prompt", json_copy(blocks));
        agent_calls_add(panel, "session/prompt", parameters, NULL);
    }
}

int boundary_configure(struct panel *panel, const cJSON *request, struct error *error)
{
    static const char *const keys[] = {"modeId", "configId", "value"};
    const cJSON *given = json_get(request, "params");
    if (cJSON_GetArraySize(panel->boundary->calls) >= MOST_CALLS || !ensure_started(panel)) {
        return error_set(error, "the agent is not answering");
    }
    cJSON *parameters =
        cJSON_IsBool(json_get(given, "value")) ? wire_object("type", "boolean") : json_object();
    for (size_t index = 0; index < ARRAY_LENGTH(keys); index++) {
        if (json_get(given, keys[index]) != NULL) {
            json_set(parameters, keys[index], json_copy(json_get(given, keys[index])));
        }
    }
    agent_calls_add(panel, json_string(request, "method"), parameters, json_get(request, "id"));
    return 0;
}

/* The signal tells the session that the user is leaving, so it keeps the work and asks nothing. */
static void stop(struct panel *panel)
{
    panel->boundary->stage = BOUNDARY_STOPPING;
    dialogue_tell_signal(panel->session, SIGTERM, NULL);
    panel->boundary->deadline_ms = clock_monotonic_ms() + PATIENCE_MS;
}

static void cancel(struct panel *panel)
{
    struct boundary *boundary = panel->boundary;
    if (boundary->apply == BOUNDARY_APPLY_ORDERED) {
        return; /* Its question gets a no. */
    }
    boundary->apply = BOUNDARY_NO_APPLY;
    if (agent_calls_cancel_prompt(panel)) {
        agent_requests_withdraw(panel);
        boundary->deadline_ms = clock_monotonic_ms() + CANCEL_PATIENCE_MS;
    } else {
        panel_end_turn(panel, "cancelled");
    }
}

static void hear(struct panel *panel, struct message *message)
{
    struct boundary *boundary = panel->boundary;
    if (text_equal(message->type, MESSAGE_STREAMS)) {
        agent_link_attach(&boundary->link, message);
        panel_remember(panel, "session", json_string(message->body, "session"));
        dialogue_tell(panel->session, message_body(MESSAGE_READY));
        agent_calls_begin(panel);
    } else if (text_equal(message->type, MESSAGE_IDLE)) {
        boundary->apply = BOUNDARY_NO_APPLY;
        panel_end_turn(panel, "end_turn");
    } else if (text_equal(message->type, MESSAGE_DRAIN)) {
        agent_link_drain(&boundary->link);
        agent_requests_withdraw(panel);
        boundary->stage = BOUNDARY_STOPPING;
        boundary->deadline_ms = 0;
        boundary->owes_drained = true;
    }
    catch_up(panel);
}

static void ended(struct panel *panel, const char *failure)
{
    struct boundary *boundary = panel->boundary;
    const char *last_words = boundary->link.last_diagnostic;
    AUTO_FREE char *ending =
        xasprintf("the agent has ended%s%s", last_words != NULL ? ", saying: " : "",
                  last_words != NULL ? last_words : "");
    AUTO_FREE char *fault = STEAL(boundary->failure);
    agent_requests_withdraw(panel);
    agent_calls_abandon(panel);
    failure = fault != NULL ? fault : failure;
    panel_fail(panel, failure != NULL ? failure : ending);
    agent_link_finish(&boundary->link);
    boundary->stage = BOUNDARY_STOPPED;
    boundary->apply = BOUNDARY_NO_APPLY;
    boundary->owes_drained = false;
    boundary->deadline_ms = 0;
}

int boundary_watch(const struct panel *panel, struct pollfd events[3])
{
    agent_link_watch(&panel->boundary->link, events);
    /* The agent must not be able to push Chock's question off the screen, or put its own there. */
    if (panel->question != NULL) {
        events[1].fd = -1;
    }
    return clock_timeout_until(panel->boundary->deadline_ms);
}

void boundary_serve(struct panel *panel, const struct pollfd events[3])
{
    struct boundary *boundary = panel->boundary;
    agent_link_serve(&boundary->link, events);
    if (clock_timeout_until(boundary->deadline_ms) == 0) {
        boundary->deadline_ms = 0;
        boundary->stage = BOUNDARY_STOPPING;
        dialogue_tell_signal(panel->session, SIGKILL, NULL);
    }
}

void boundary_release(struct boundary **boundary)
{
    AUTO_FREE struct boundary *released = STEAL(*boundary);
    if (released != NULL) {
        agent_link_finish(&released->link);
        json_release(&released->capabilities);
        json_release(&released->calls);
        json_release(&released->settings);
        json_release(&released->asked);
        free(released->failure);
    }
}

const struct panel_driver boundary_driver = {open_panel, prompt, cancel, stop, hear, ended};
