#include "agentd/session/model/request_check.h"

#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

/* Lists have spaces between their names. */
#define SAMPLING "model stream temperature top_p top_k metadata tools tool_choice service_tier "
#define OPENAI                                                                          \
    "parallel_tool_calls store stream_options user safety_identifier prompt_cache_key " \
    "prompt_cache_retention top_logprobs reasoning "

static const char *const harmless_fields[] = {
    [PROTOCOL_MESSAGES] =
        SAMPLING "messages system max_tokens stop_sequences thinking output_config "
                 "output_format cache_control context_management",
    [PROTOCOL_CHAT] =
        SAMPLING OPENAI "messages max_tokens max_completion_tokens n stop seed "
                        "frequency_penalty presence_penalty repetition_penalty min_p "
                        "logit_bias logprobs response_format reasoning_effort verbosity "
                        "thinking functions function_call",
    [PROTOCOL_RESPONSES] =
        SAMPLING OPENAI "input instructions max_output_tokens max_tool_calls include "
                        "text truncation client_metadata",
};

/* Tools that the client runs, content that the request itself holds, and plain options. */
static const char harmless_types[] =
    "function custom namespace bash text_editor computer memory local_shell apply_patch "
    "tool_search tool_search_tool_regex tool_search_tool_bm25 additional_tools allowed_tools "
    "tool_addition tool_removal tool_reference tool_definition "
    "message text input_text output_text summary_text reasoning_text refusal content "
    "image image_url input_image input_audio document file input_file base64 search_result "
    "thinking redacted_thinking reasoning encrypted_content compaction agent_message "
    "configuration_update tool_use server_tool_use tool_result tool_search_tool_result "
    "tool_search_tool_search_result function_call function_call_output custom_tool_call "
    "custom_tool_call_output local_shell_call local_shell_call_output apply_patch_call "
    "apply_patch_call_output tool_search_call tool_search_output "
    "auto any tool none enabled disabled adaptive ephemeral direct json_object json_schema grammar "
    "clear_thinking clear_tool_uses input_tokens thinking_turns tool_uses all tokens";

/* These hold the client's own data, such as schemas, which a provider does not act on. */
static const char opaque_fields[] =
    "input_schema output_schema parameters schema input_examples arguments action operation "
    "metadata client_metadata logit_bias annotations citations reasoning_details extra_content "
    "internal_chat_message_metadata_passthrough";

/* One rule covers a tool in all its versions, and the blocks that it leaves in a conversation. */
static const char *const families[] = {"web_search", "web_fetch",        "file_search",
                                       "mcp",        "code_interpreter", "image_generation"};

static bool is_listed(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *word = list; *word != '\0'; word += strspn(word, " ")) {
        size_t word_length = strcspn(word, " ");
        if (word_length == length && strncmp(word, name, length) == 0) {
            return true;
        }
        word += word_length;
    }
    return false;
}

/* Drops a date such as _20250305 or _2025_03_11 from the end. */
static char *without_version(const char *type)
{
    const char *date = strstr(type, "_20");
    bool is_dated = date != NULL && date != type && date[strspn(date, "_0123456789")] == '\0';
    return xstrndup(type, is_dated ? (size_t)(date - type) : strlen(type));
}

static int need(struct request_check *check, const char *type, struct error *error)
{
    AUTO_FREE char *name = without_version(type);
    const char *family = strstr(name, "code_execution") != NULL ? "code_execution" : name;
    for (size_t index = 0; index < ARRAY_LENGTH(families); index++) {
        family = text_starts_with(name, families[index]) ? families[index] : family;
    }
    if (family[0] == '\0' || strlen(family) > REQUEST_CHECK_LONGEST_NAME) {
        return error_set(error, "a field or a type has an empty or overlong name");
    }
    strings_add_unique(&check->types, family);
    if (check->types.count > REQUEST_CHECK_MOST_TYPES) {
        return error_set(error, "it has more than %d unknown fields and types",
                         REQUEST_CHECK_MOST_TYPES);
    }
    return 0;
}

static bool is_absent(const cJSON *value)
{
    return value == NULL || cJSON_IsNull(value);
}

static int vet_string(struct request_check *check, const cJSON *object, const char *key,
                      const char *text, struct error *error)
{
    bool is_address = text_equal(key, "url") || text_ends_with(key, "_url");
    bool is_data = text_equal(key, "file_data") ||
                   (text_equal(key, "data") && !text_equal(json_string(object, "type"), "text") &&
                    !text_equal(json_string(object, "type"), "redacted_thinking"));
    if (is_address || is_data) {
        if (!text_starts_with(text, "data:") && (is_address || strchr(text, ':') != NULL)) {
            return need(check, "url", error);
        }
        check->media_bytes += strlen(text);
    }
    check->has_long_cache |= text_equal(key, "ttl") && !text_equal(text, "5m");
    return text_equal(key, "file_id") ? need(check, "file_id", error) : 0;
}

static int vet_value(struct request_check *check, const cJSON *value, struct error *error);

/* Without a type, a tool must be one of Messages' own kind, and an input item must be a message. */
static int vet_untyped(struct request_check *check, const cJSON *field, struct error *error)
{
    bool is_tools = text_equal(field->string, "tools");
    if (!cJSON_IsArray(field) || !(is_tools || text_equal(field->string, "input"))) {
        return 0;
    }
    JSON_FOR (item, field) {
        if (is_absent(json_get(item, "type")) &&
            is_absent(json_get(item, is_tools ? "input_schema" : "role")) &&
            need(check, is_tools ? "untyped" : "item_reference", error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int vet_field(struct request_check *check, const cJSON *object, const cJSON *field,
                     struct error *error)
{
    const char *key = field->string;
    bool is_call = text_ends_with(json_string_or(object, "type", ""), "tool_use");
    if (is_listed(opaque_fields, key) || (is_call && text_equal(key, "input"))) {
        return 0;
    }
    /* Some servers match keys whatever their case, and would read "Type" as the type. */
    if (key[strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789_")] != '\0') {
        return need(check, key, error);
    }
    if (cJSON_IsString(field)) {
        return vet_string(check, object, key, field->valuestring, error);
    }
    return vet_untyped(check, field, error) < 0 ? -1 : vet_value(check, field, error);
}

static int vet_value(struct request_check *check, const cJSON *value, struct error *error)
{
    const cJSON *type = cJSON_IsObject(value) ? json_get(value, "type") : NULL;
    if (!is_absent(type)) {
        if (!cJSON_IsString(type)) {
            return error_set(error, "a \"type\" is not a string");
        }
        AUTO_FREE char *name = without_version(type->valuestring);
        bool is_harmless = is_listed(harmless_types, name);
        if (!is_harmless && need(check, name, error) < 0) {
            return -1;
        }
        /* A type's rule covers what it holds. But a provider may ignore the type of a message. */
        if (!is_harmless && json_get(value, "role") == NULL) {
            return 0;
        }
    }
    JSON_FOR (child, value) {
        if ((cJSON_IsObject(value) ? vet_field(check, value, child, error)
                                   : vet_value(check, child, error)) < 0) {
            return -1;
        }
    }
    return 0;
}

static int vet_top_field(struct request_check *check, enum protocol protocol, const cJSON *body,
                         const cJSON *field, struct error *error)
{
    if (is_listed(harmless_fields[protocol], field->string)) {
        return vet_field(check, body, field, error);
    }
    bool is_off = is_absent(field) || (cJSON_IsArray(field) && field->child == NULL) ||
                  (cJSON_IsFalse(field) && text_equal(field->string, "background"));
    /* Even a null "Model" or "Stream" could undo the field that was checked. */
    bool is_plain = field->string[strspn(field->string, "abcdefghijklmnopqrstuvwxyz_")] == '\0';
    return is_off && is_plain ? 0 : need(check, field->string, error);
}

/* Raises `*count` to the field's value, if the body has it. */
static int read_count(const cJSON *body, const char *key, int64_t most, int64_t *count,
                      struct error *error)
{
    int64_t value = 0;
    if (is_absent(json_get(body, key))) {
        return 0;
    }
    if (json_need_integer(body, key, &value, error) < 0 || value < 1 || value > most) {
        return error_set(error, "\"%s\" must be a whole number from 1 to %lld", key,
                         (long long)most);
    }
    *count = value > *count ? value : *count;
    return 0;
}

static int read_limits(enum protocol protocol, const cJSON *body, struct request_check *check,
                       struct error *error)
{
    enum { MOST_CHOICES = 128 };
    const char *limit = protocol == PROTOCOL_RESPONSES ? "max_output_tokens" : "max_tokens";
    const cJSON *stream = json_get(body, "stream");
    if (!is_absent(stream) && !cJSON_IsBool(stream)) {
        return error_set(error, "\"stream\" must be true or false");
    }
    check->streams = cJSON_IsTrue(stream);
    check->choices = 1;
    if (read_count(body, limit, INT32_MAX, &check->output_limit, error) < 0 ||
        read_count(body, "max_completion_tokens", INT32_MAX, &check->output_limit, error) < 0) {
        return -1;
    }
    return read_count(body, "n", MOST_CHOICES, &check->choices, error);
}

/* Some models search by themselves, and some tiers cost more than the model's price. */
static int vet_options(const cJSON *body, struct request_check *check, struct error *error)
{
    const char *model = check->model;
    bool searches = strcasestr(model, ":online") != NULL || strcasestr(model, "-search") != NULL ||
                    strcasestr(model, "deep-research") != NULL;
    if (searches && need(check, "web_search", error) < 0) {
        return -1;
    }
    if (!is_absent(json_get(body, "service_tier")) &&
        !is_listed("auto default flex standard_only", json_string_or(body, "service_tier", ""))) {
        return need(check, "service_tier", error);
    }
    return 0;
}

int request_check_request(enum protocol protocol, const cJSON *body, struct request_check *check,
                          struct error *error)
{
    AUTO_REQUEST_CHECK struct request_check found = {0};
    if (!cJSON_IsObject(body)) {
        return error_set(error, "it is not a JSON object");
    }
    if (json_need_string(body, "model", &found.model, error) < 0 ||
        read_limits(protocol, body, &found, error) < 0 || vet_options(body, &found, error) < 0) {
        return -1;
    }
    if (found.model[0] == '\0' || strlen(found.model) > REQUEST_CHECK_LONGEST_NAME) {
        return error_set(error, "\"model\" must have 1 to %d bytes", REQUEST_CHECK_LONGEST_NAME);
    }
    JSON_FOR (field, body) {
        if (vet_top_field(&found, protocol, body, field, error) < 0) {
            return -1;
        }
    }
    *check = found;
    found = (struct request_check){0};
    return 0;
}

void request_check_finish(struct request_check *check)
{
    strings_finish(&check->types);
}
