#include "agentd/session/model/request.h"

#include "common/base/text.h"

#include <ctype.h>
#include <string.h>

#define NOTHING_SAID "(empty)"

static bool is_blank(const char *text)
{
    return text == NULL || text[strspn(text, " \t\r\n")] == '\0';
}

/* Servers refuse a message with nothing in it. */
static const char *spoken_text(const cJSON *message)
{
    const char *text = json_string(message, "text");
    return is_blank(text) ? NOTHING_SAID : text;
}

static const cJSON *native_form(const struct request_settings *settings, const cJSON *message)
{
    bool ours = text_equal(json_string(message, "origin"), settings->origin);
    return ours ? json_get(message, "native") : NULL;
}

static cJSON *push_tagged(cJSON *array, const char *key, const char *value)
{
    cJSON *object = json_push(array, json_object());
    json_set_string(object, key, value);
    return object;
}

static cJSON *push_text_block(cJSON *blocks, const char *text)
{
    cJSON *block = push_tagged(blocks, "type", "text");
    json_set_string(block, "text", text);
    return block;
}

static void push_images(cJSON *blocks, enum protocol protocol, const cJSON *message)
{
    JSON_FOR (image, json_get(message, "images")) {
        if (protocol == PROTOCOL_MESSAGES) {
            cJSON *block = push_tagged(blocks, "type", "image");
            json_set_string(json_set(block, "source", json_copy(image)), "type", "base64");
            continue;
        }
        AUTO_FREE char *url =
            xasprintf("data:%s;base64,%s", json_string_or(image, "media_type", ""),
                      json_string_or(image, "data", ""));
        cJSON *block = push_tagged(blocks, "type", "image_url");
        json_set_string(json_set(block, "image_url", json_object()), "url", url);
    }
}

/* Sets "content" to the message's text, in blocks only if there are images. */
static void set_content(cJSON *target, enum protocol protocol, const cJSON *message)
{
    if (json_get(message, "images") == NULL) {
        json_set_string(target, "content", spoken_text(message));
        return;
    }
    cJSON *blocks = json_set(target, "content", json_array());
    push_images(blocks, protocol, message);
    push_text_block(blocks, spoken_text(message));
}

/* Messages is stricter about ids than the provider that a resumed session began with may be. */
static void set_plain_id(cJSON *block, const char *key, const cJSON *source)
{
    AUTO_FREE char *id = xstrdup(json_string_or(source, "id", ""));
    for (char *letter = id; *letter != '\0'; letter++) {
        *letter = isalnum((unsigned char)*letter) || *letter == '-' ? *letter : '_';
    }
    json_set_string(block, key, id);
}

static cJSON *assistant_blocks(const struct request_settings *settings, const cJSON *message)
{
    if (cJSON_IsArray(native_form(settings, message))) {
        return json_copy(native_form(settings, message));
    }
    cJSON *blocks = json_array();
    const cJSON *calls = json_get(message, "calls");
    if (!is_blank(json_string(message, "text")) || cJSON_GetArraySize(calls) == 0) {
        push_text_block(blocks, spoken_text(message));
    }
    JSON_FOR (call, calls) {
        cJSON *block = push_tagged(blocks, "type", "tool_use");
        set_plain_id(block, "id", call);
        json_set_string(block, "name", json_string(call, "name"));
        json_set(block, "input", json_copy(json_get(call, "arguments")));
    }
    return blocks;
}

static void add_messages_history(cJSON *list, const struct request_settings *settings,
                                 const cJSON *messages)
{
    cJSON *user_blocks = NULL; /* Results, and any text after them, share one message. */
    JSON_FOR (message, messages) {
        const char *role = json_string(message, "role");
        if (text_equal(role, "assistant")) {
            json_set(push_tagged(list, "role", role), "content",
                     assistant_blocks(settings, message));
            user_blocks = NULL;
            continue;
        }
        if (user_blocks == NULL) {
            user_blocks = json_set(push_tagged(list, "role", "user"), "content", json_array());
        }
        if (text_equal(role, "tool")) {
            cJSON *block = push_tagged(user_blocks, "type", "tool_result");
            set_plain_id(block, "tool_use_id", message);
            set_content(block, PROTOCOL_MESSAGES, message);
            json_set_bool(block, "is_error", json_is_true(message, "is_error"));
        } else {
            push_images(user_blocks, PROTOCOL_MESSAGES, message);
            push_text_block(user_blocks, spoken_text(message));
        }
    }
}

static void mark_for_cache(cJSON *object)
{
    json_set_string(json_set(object, "cache_control", json_object()), "type", "ephemeral");
}

static void build_messages(cJSON *body, const struct request_settings *settings,
                           const struct conversation *conversation)
{
    json_set_integer(body, "max_tokens", settings->max_output_tokens);
    if (settings->thinking != THINKING_UNSTATED) {
        cJSON *thinking = json_set(body, "thinking", json_object());
        json_set_string(thinking, "type", settings->thinking > 0 ? "enabled" : "adaptive");
        if (settings->thinking > 0) {
            json_set_integer(thinking, "budget_tokens", settings->thinking);
        }
    }
    if (cJSON_GetArraySize(conversation->tools) > 0) {
        json_set(body, "tools", json_copy(conversation->tools));
    }
    /* One mark outlives the conversation. The other follows its end, and edits no message. */
    if (!is_blank(conversation->system)) {
        cJSON *system = json_set(body, "system", json_array());
        mark_for_cache(push_text_block(system, conversation->system));
    }
    mark_for_cache(body);
    add_messages_history(json_set(body, "messages", json_array()), settings,
                         conversation->messages);
}

/* The native form has fields for the message, and under "tool_calls", fields for each call. */
static void add_native_fields(cJSON *target, const cJSON *native)
{
    JSON_FOR (field, native) {
        if (field->string != NULL && !text_equal(field->string, "tool_calls")) {
            json_set(target, field->string, json_copy(field));
        }
    }
}

static void fill_chat_reply(cJSON *target, const cJSON *message, const cJSON *native)
{
    const cJSON *calls = json_get(message, "calls");
    add_native_fields(target, native);
    if (cJSON_GetArraySize(calls) == 0) {
        return;
    }
    if (is_blank(json_string(message, "text"))) {
        json_set(target, "content", NULL);
    }
    cJSON *list = json_set(target, "tool_calls", json_array());
    int position = 0;
    JSON_FOR (call, calls) {
        AUTO_FREE char *arguments = json_print(json_get(call, "arguments"));
        cJSON *item = push_tagged(list, "id", json_string(call, "id"));
        json_set_string(item, "type", "function");
        cJSON *function = json_set(item, "function", json_object());
        json_set_string(function, "name", json_string(call, "name"));
        json_set_string(function, "arguments", arguments);
        add_native_fields(item, cJSON_GetArrayItem(json_get(native, "tool_calls"), position++));
    }
}

static void add_chat_tools(cJSON *list, const cJSON *tools)
{
    JSON_FOR (tool, tools) {
        cJSON *function =
            json_set(push_tagged(list, "type", "function"), "function", json_object());
        json_set_string(function, "name", json_string(tool, "name"));
        json_set_string(function, "description", json_string_or(tool, "description", ""));
        json_set(function, "parameters", json_copy(json_get(tool, "input_schema")));
    }
}

/* Only a user's message can hold an image, so those of results follow the last result in one. */
static void add_chat_history(cJSON *list, const struct request_settings *settings,
                             const cJSON *messages)
{
    AUTO_JSON cJSON *shown = NULL;
    JSON_FOR (message, messages) {
        const char *role = json_string(message, "role");
        cJSON *target = push_tagged(list, "role", role);
        if (!text_equal(role, "tool")) {
            set_content(target, PROTOCOL_CHAT, message);
            fill_chat_reply(target, message, native_form(settings, message));
            continue;
        }
        json_set_string(target, "content", spoken_text(message));
        json_set_string(target, "tool_call_id", json_string(message, "id"));
        if (json_get(message, "images") != NULL) {
            shown = shown != NULL ? shown : json_array();
            push_text_block(shown, "From the tool's result, and not from the user:");
            push_images(shown, PROTOCOL_CHAT, message);
        }
        if (shown != NULL && !text_equal(json_string(message->next, "role"), "tool")) {
            json_set(push_tagged(list, "role", "user"), "content", STEAL(shown));
        }
    }
}

static void build_chat(cJSON *body, const struct request_settings *settings,
                       const struct conversation *conversation)
{
    json_set_integer(body, settings->completion_tokens ? "max_completion_tokens" : "max_tokens",
                     settings->max_output_tokens);
    json_set_bool(json_set(body, "stream_options", json_object()), "include_usage", true);
    if (cJSON_GetArraySize(conversation->tools) > 0) {
        add_chat_tools(json_set(body, "tools", json_array()), conversation->tools);
    }
    cJSON *list = json_set(body, "messages", json_array());
    if (!is_blank(conversation->system)) {
        json_set_string(push_tagged(list, "role", "system"), "content", conversation->system);
    }
    add_chat_history(list, settings, conversation->messages);
}

cJSON *request_build(const struct request_settings *settings,
                     const struct conversation *conversation)
{
    cJSON *body = json_object();
    json_set_string(body, "model", settings->model);
    json_set_bool(body, "stream", true);
    if (settings->protocol == PROTOCOL_MESSAGES) {
        build_messages(body, settings, conversation);
    } else {
        build_chat(body, settings, conversation);
    }
    return body;
}
