#include "agentd/session/model/responses.h"

#include "common/base/text.h"

#include <string.h>

static void read_item(struct reply_draft *draft, const cJSON *item)
{
    const char *type = json_string_or(item, "type", "");
    if (!text_ends_with(type, "_call")) {
        return;
    }
    cJSON *fields = json_object();
    json_set_string(fields, "id", json_string_or(item, "call_id", json_string(item, "id")));
    json_set_string(fields, "name", json_string_or(item, "name", type));
    struct reply_draft_part *part = reply_draft_add_part(draft, -1, fields);
    static const char *const places[] = {"arguments", "input", "action", "operation"};
    for (size_t index = 0; part != NULL && index < ARRAY_LENGTH(places); index++) {
        const cJSON *arguments = json_get(item, places[index]);
        if (cJSON_IsString(arguments)) {
            buffer_append_text(&part->text, arguments->valuestring);
        } else if (arguments != NULL) {
            json_write(&part->text, arguments);
        }
    }
}

void responses_read_whole(struct reply_draft *draft, const cJSON *response)
{
    const cJSON *output = json_get(response, "output");
    if (draft->part_count == 0) {
        JSON_FOR (item, output) {
            read_item(draft, item);
        }
    }
    if (draft->output_bytes == 0 && output != NULL) {
        AUTO_FREE char *printed = json_print(output);
        draft->output_bytes = strlen(printed);
    }
    reply_draft_read_usage(draft, json_get(response, "usage"), "input_tokens",
                           "input_tokens_details", "output_tokens");
    const char *status = json_string(response, "status");
    draft->has_stop = text_equal(status, "completed") || text_equal(status, "incomplete");
    draft->ended = draft->has_stop;
}

void responses_read_event(struct reply_draft *draft, const cJSON *event)
{
    const char *type = json_string_or(event, "type", "");
    bool is_whole =
        text_equal(type, "response.completed") || text_equal(type, "response.incomplete");
    if (text_ends_with(type, ".delta")) {
        draft->output_bytes += strlen(json_string_or(event, "delta", ""));
    } else if (text_equal(type, "response.output_item.done")) {
        read_item(draft, json_get(event, "item"));
    } else if (is_whole || text_equal(type, "response.failed")) {
        responses_read_whole(draft, json_get(event, "response"));
        draft->has_stop = is_whole;
        draft->ended = is_whole;
    }
}
