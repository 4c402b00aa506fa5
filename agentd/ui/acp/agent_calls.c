#include "agentd/ui/acp/agent_calls.h"

#include "agentd/ui/acp/agent_requests.h"
#include "agentd/ui/acp/prompt_blocks.h"
#include "agentd/ui/acp/version2.h"
#include "common/base/text.h"

#include <string.h>

#define PROMPT "session/prompt"

enum { ERROR_LIMIT = 2000 };

static const char *const stop_reasons[] = {"end_turn", "max_tokens", "max_turn_requests", "refusal",
                                           "cancelled"};

static cJSON *make_call(const char *method, cJSON *parameters)
{
    cJSON *call = wire_object("method", method);
    json_set(call, "params", parameters);
    return call;
}

static void put_first(struct boundary *boundary, cJSON *call)
{
    cJSON *calls = json_array();
    json_push(calls, call);
    while (boundary->calls->child != NULL) {
        json_push(calls, cJSON_DetachItemFromArray(boundary->calls, 0));
    }
    json_release(&boundary->calls);
    boundary->calls = calls;
}

/* The editor was promised more than every agent takes. */
static void fit_prompt(struct panel *panel, cJSON *parameters)
{
    const cJSON *takes = json_get(panel->boundary->capabilities, "promptCapabilities");
    const cJSON *blocks = json_get(parameters, "prompt");
    bool loses_image = json_find(blocks, "type", "image") != NULL && !json_is_true(takes, "image");
    if (!loses_image &&
        (json_find(blocks, "type", "resource") == NULL || json_is_true(takes, "embeddedContext"))) {
        return;
    }
    AUTO_FREE char *text = prompt_blocks_text(blocks);
    cJSON *plain = json_array();
    json_push(plain, display_block(text));
    JSON_FOR (block, blocks) {
        if (!loses_image && text_equal(json_string(block, "type"), "image")) {
            json_push(plain, json_copy(block));
        }
    }
    json_set(parameters, "prompt", plain);
    if (loses_image) {
        panel_note(panel, "this agent takes no images, so it gets the rest of the prompt", "",
                   NULL);
    }
}

/* Each call waits for the answers to those before it, except that none waits for a prompt. */
static void send_next(struct panel *panel)
{
    struct boundary *boundary = panel->boundary;
    for (cJSON *call = boundary->calls->child; call != NULL; call = call->next) {
        const char *method = json_string(call, "method");
        cJSON *parameters = json_get(call, "params");
        if (json_get(call, "id") == NULL) {
            if (boundary->stage == BOUNDARY_OPEN) {
                json_set_string(parameters, "sessionId",
                                json_string(panel->record, "agent_session"));
                fit_prompt(panel, parameters);
            }
            json_set_integer(call, "id", ++boundary->last_id);
            agent_link_send(&boundary->link,
                            wire_request(boundary->last_id, method, json_copy(parameters)));
        }
        if (!text_equal(method, PROMPT)) {
            return;
        }
    }
}

void agent_calls_add(struct panel *panel, const char *method, cJSON *parameters,
                     const cJSON *editor_id)
{
    cJSON *call = json_push(panel->boundary->calls, make_call(method, parameters));
    if (editor_id != NULL) {
        json_set(call, "editor_id", json_copy(editor_id));
    }
    if (panel->boundary->stage == BOUNDARY_OPEN) {
        send_next(panel);
    }
}

/* The agent is offered no files and no terminal, so it uses its own, which are the sandbox's. */
void agent_calls_begin(struct panel *panel)
{
    cJSON *parameters = json_object();
    json_set_integer(parameters, "protocolVersion", 1);
    json_set(parameters, "clientCapabilities", json_object());
    json_set(parameters, "clientInfo", wire_identity());
    put_first(panel->boundary, make_call("initialize", parameters));
    send_next(panel);
}

static void open_conversation(struct panel *panel, bool may_resume)
{
    struct boundary *boundary = panel->boundary;
    const char *earlier = json_string(panel->record, "agent_session");
    const cJSON *sessions = json_get(boundary->capabilities, "sessionCapabilities");
    bool loads = json_is_true(boundary->capabilities, "loadSession");
    bool resumes = cJSON_IsObject(json_get(sessions, "resume")) && !(loads && boundary->replays);
    const char *method = "session/new";
    cJSON *parameters = wire_object("cwd", panel->directory);
    json_set(parameters, "mcpServers", json_array());
    if (earlier != NULL && may_resume && (loads || resumes)) {
        method = resumes ? "session/resume" : "session/load";
        json_set_string(parameters, "sessionId", earlier);
    } else if (earlier != NULL) {
        panel_note(
            panel,
            "the agent cannot resume its conversation, and starts a new one over the same work", "",
            NULL);
    }
    put_first(boundary, make_call(method, parameters));
}

static cJSON *clean_settings(const struct panel *panel, const cJSON *result)
{
    AUTO_JSON cJSON *clean = display_clean(result, panel->root);
    static const char *const keys[] = {"modes", "configOptions"};
    cJSON *settings = json_object();
    for (size_t index = 0; index < ARRAY_LENGTH(keys); index++) {
        if (json_get(clean, keys[index]) != NULL) {
            json_set(settings, keys[index], json_copy(json_get(clean, keys[index])));
        }
    }
    return settings;
}

/* For an answer that no request of the editor's is waiting for. */
static void show_settings(struct panel *panel, const cJSON *result)
{
    if (cJSON_IsArray(json_get(result, "configOptions"))) {
        cJSON *update = wire_object("sessionUpdate", "config_option_update");
        json_set(update, "configOptions", json_copy(json_get(result, "configOptions")));
        panel_update_untrusted(panel, update);
    }
}

static void take_conversation(struct panel *panel, const cJSON *result)
{
    struct boundary *boundary = panel->boundary;
    boundary->stage = BOUNDARY_OPEN;
    boundary->replays = false;
    if (panel->opening != NULL) {
        panel_opened(panel, clean_settings(panel, result));
    } else {
        show_settings(panel, result);
    }
    agent_requests_show_commands(panel, NULL);
    for (int index = cJSON_GetArraySize(boundary->settings); index-- > 0;) {
        put_first(boundary, json_copy(cJSON_GetArrayItem(boundary->settings, index)));
    }
}

/* Returns why the agent is of no use, or NULL. */
static const char *take_opening(struct panel *panel, const char *method, const cJSON *result,
                                const char *failure)
{
    const char *id = json_string(result, "sessionId");
    if (text_equal(method, "initialize")) {
        if (failure != NULL || json_integer(result, "protocolVersion", 0) != 1) {
            return failure != NULL ? failure : "the agent does not speak version 1 of the protocol";
        }
        json_release(&panel->boundary->capabilities);
        panel->boundary->capabilities = json_copy(json_get(result, "agentCapabilities"));
        open_conversation(panel, true);
    } else if (text_equal(method, "session/new")) {
        if (id == NULL || strlen(id) > WIRE_NAME_LIMIT) {
            return failure != NULL ? failure : "the agent gave its session no id of at most 1 KiB";
        }
        panel_remember(panel, "agent_session", id);
        take_conversation(panel, result);
    } else if (failure != NULL) {
        open_conversation(panel, false);
    } else {
        take_conversation(panel, result);
    }
    return NULL;
}

static void take_setting(struct panel *panel, cJSON *call, const cJSON *result, const char *failure)
{
    AUTO_JSON cJSON *editor_id = cJSON_DetachItemFromObjectCaseSensitive(call, "editor_id");
    if (editor_id == NULL) {
        show_settings(panel, result);
    } else if (failure != NULL) {
        wire_send(wire_error(editor_id, WIRE_FAILED, failure));
    } else {
        cJSON *settings = clean_settings(panel, result);
        if (panel->connection->version == 2) {
            version2_settings(settings);
        }
        wire_send(wire_result(editor_id, settings));
        const char *key = json_string_or(json_get(call, "params"), "configId", "");
        cJSON_DeleteItemFromObjectCaseSensitive(call, "id");
        cJSON_DeleteItemFromObjectCaseSensitive(panel->boundary->settings, key);
        json_set(panel->boundary->settings, key, json_copy(call));
    }
}

static void take_stop(struct panel *panel, const char *reason, const char *failure)
{
    panel->boundary->deadline_ms = 0;
    if (failure != NULL) {
        panel_fail(panel, failure);
    } else {
        panel_end_turn(panel, TEXT_IN_ARRAY(reason, stop_reasons) ? reason : "end_turn");
    }
}

void agent_calls_take_answer(struct panel *panel, const cJSON *response)
{
    struct boundary *boundary = panel->boundary;
    cJSON *found = boundary->calls->child;
    while (found != NULL && !cJSON_Compare(json_get(found, "id"), json_get(response, "id"), true)) {
        found = found->next;
    }
    if (found == NULL ||
        (boundary->stage != BOUNDARY_STARTING && boundary->stage != BOUNDARY_OPEN)) {
        return;
    }
    AUTO_JSON cJSON *call = cJSON_DetachItemViaPointer(boundary->calls, found);
    const char *method = json_string(call, "method");
    const cJSON *result = json_get(response, "result");
    AUTO_FREE char *cause =
        display_label(json_string_or(json_get(response, "error"), "message", "?"), ERROR_LIMIT);
    AUTO_FREE char *failure = result == NULL ? xasprintf("the agent says: %s", cause) : NULL;
    if (boundary->stage == BOUNDARY_STARTING) {
        const char *fault = take_opening(panel, method, result, failure);
        if (fault != NULL) {
            boundary->failure = xstrdup(fault);
            panel->connection->driver->stop(panel);
            return;
        }
    } else if (text_equal(method, PROMPT)) {
        take_stop(panel, json_string(result, "stopReason"), failure);
    } else {
        take_setting(panel, call, result, failure);
    }
    send_next(panel);
}

bool agent_calls_cancel_prompt(struct panel *panel)
{
    struct boundary *boundary = panel->boundary;
    cJSON *call = json_find(boundary->calls, "method", PROMPT);
    if (json_get(call, "id") == NULL) {
        cJSON_Delete(cJSON_DetachItemViaPointer(boundary->calls, call)); /* Which may be NULL. */
        return false;
    }
    cJSON *parameters = wire_object("sessionId", json_string(panel->record, "agent_session"));
    agent_link_send(&boundary->link, wire_notification("session/cancel", parameters));
    return true;
}

void agent_calls_abandon(struct panel *panel)
{
    while (panel->boundary->calls->child != NULL) {
        AUTO_JSON cJSON *call = cJSON_DetachItemFromArray(panel->boundary->calls, 0);
        if (json_get(call, "editor_id") != NULL) {
            wire_send(wire_error(json_get(call, "editor_id"), WIRE_FAILED, "the agent has ended"));
        }
    }
}
