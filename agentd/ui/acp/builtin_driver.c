#include "agentd/ui/acp/builtin_driver.h"

#include "agentd/protocol/session_messages.h"
#include "agentd/ui/acp/builtin_updates.h"
#include "agentd/ui/acp/prompt_blocks.h"
#include "agentd/ui/lines/dialogue.h"
#include "common/base/text.h"

#include <sys/socket.h>

static const struct {
    const char *name;
    const char *description;
    const char *hint;
} commands[] = {
    {ORDER_APPLY, "Have Chock offer the work to your project", NULL},
    {ORDER_DIFF, "Show the work that has not been applied", NULL},
    {ORDER_MODEL, "Show or change the model", "[PROVIDER] MODEL"},
    {ORDER_COMPACT, "Replace the conversation with a summary", NULL},
    {"cost", "Show what the session has cost", NULL},
};

static const char *const stop_reasons[][2] = {
    {"finished", "end_turn"}, {"interrupted", "cancelled"}, {"turn_limit", "max_turn_requests"}};

static void open_panel(struct panel *panel, bool replays)
{
    const char *session = json_string(panel->record, "session");
    struct error error = {0};
    if (replays && session != NULL && builtin_updates_replay(panel, session, &error) < 0) {
        panel_fail(panel, error.message);
        return;
    }
    panel_opened(panel, json_object());
    cJSON *update = wire_object("sessionUpdate", "available_commands_update");
    cJSON *list = json_set(update, "availableCommands", json_array());
    for (size_t index = 0; index < ARRAY_LENGTH(commands); index++) {
        cJSON *command = json_push(list, wire_object("name", commands[index].name));
        json_set_string(command, "description", commands[index].description);
        if (commands[index].hint != NULL) {
            json_set(command, "input", wire_object("hint", commands[index].hint));
        }
    }
    panel_update(panel, update);
}

static void prompt(struct panel *panel, const cJSON *blocks)
{
    AUTO_FREE char *whole = prompt_blocks_text(blocks);
    const char *text = text_trim(whole);
    if (panel->has_query) {
        panel->has_query = false;
        dialogue_tell(panel->session, dialogue_reply(text));
        return;
    }
    if (panel->session < 0 && !panel_start(panel)) {
        return;
    }
    /* Asking for the model changes nothing, and the answer has the cost. */
    cJSON *order = dialogue_order(text_equal(text, "/cost") ? "/" ORDER_MODEL : text);
    /* A file that is attached to "!..." must not become part of a shell command. */
    if (json_find(blocks, "type", "resource") != NULL ||
        json_find(blocks, "type", "resource_link") != NULL) {
        json_set_string(order, "verb", ORDER_PROMPT);
        json_set_string(order, "text", text);
    }
    cJSON *images = json_set(order, "images", json_array());
    JSON_FOR (block, blocks) {
        if (text_equal(json_string(block, "type"), "image")) {
            json_push(images, wire_object("data", json_string(block, "data")));
        }
    }
    panel->wants_state = text_equal(json_string(order, "verb"), ORDER_MODEL);
    dialogue_tell(panel->session, order);
}

static void cancel(struct panel *panel)
{
    dialogue_tell(panel->session, message_body(MESSAGE_CANCEL));
}

/* The session takes that as hanging up, and can still say when it has ended. */
static void stop(struct panel *panel)
{
    shutdown(panel->session, SHUT_WR);
}

static void show_state(struct panel *panel, const cJSON *idle)
{
    AUTO_BUFFER struct buffer line = {0};
    const char *currency = json_string_or(idle, "currency", "");
    double cost = json_number(idle, "cost", -1);
    cJSON *usage = wire_object("sessionUpdate", "usage_update");
    json_set_integer(usage, "used", json_integer(idle, "tokens", 0));
    json_set_integer(usage, "size", json_integer(idle, "context_tokens", 0));
    buffer_printf(&line, "%s from %s, ", json_string_or(idle, "model", "?"),
                  json_string_or(idle, "provider", "?"));
    if (cost >= 0) {
        json_set_number(json_set(usage, "cost", wire_object("currency", currency)), "amount", cost);
        buffer_printf(&line, "at a cost so far of %.4f %s", cost, currency);
    } else {
        buffer_append_text(&line, "whose price is unknown");
    }
    if (json_get(idle, "budget") != NULL) {
        buffer_printf(&line, ", with a budget of %g", json_number(idle, "budget", 0));
    }
    panel_update(panel, usage);
    if (panel->wants_state) {
        panel_note(panel, buffer_text(&line), "", NULL);
    }
}

static void take_idle(struct panel *panel, const cJSON *idle)
{
    const char *diff = json_string(idle, "diff");
    panel->has_query = false;
    show_state(panel, idle);
    if (diff != NULL && diff[0] == '\0') {
        panel_note(panel, "there is no work to show", "", NULL);
    } else if (diff != NULL) {
        panel_note(panel, "the work that has not been applied", "diff", diff);
    }
    for (size_t index = 0; index < ARRAY_LENGTH(stop_reasons); index++) {
        if (text_equal(stop_reasons[index][0], json_string(idle, "outcome"))) {
            panel_end_turn(panel, stop_reasons[index][1]);
            return;
        }
    }
    panel_fail(panel, json_string_or(idle, "error", "the agent could not go on"));
}

static void hear(struct panel *panel, struct message *message)
{
    if (text_equal(message->type, MESSAGE_EVENT)) {
        builtin_updates_show_event(panel, json_get(message->body, "event"));
    } else if (text_equal(message->type, MESSAGE_IDLE)) {
        take_idle(panel, message->body);
    } else if (text_equal(message->type, MESSAGE_QUERY) && !panel->is_cancelled) {
        /* The model's question ends the turn, and the next prompt is the reply. */
        builtin_updates_say(panel, json_string_or(message->body, "text", ""));
        panel->has_query = true;
        panel_end_turn(panel, "end_turn");
    }
}

static void ended(struct panel *panel, const char *failure)
{
    panel->has_query = false;
    panel_fail(panel, failure != NULL ? failure : "the session has ended; a prompt continues it");
}

const struct panel_driver builtin_driver = {open_panel, prompt, cancel, stop, hear, ended};
