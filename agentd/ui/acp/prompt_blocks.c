#include "agentd/ui/acp/prompt_blocks.h"

#include "agentd/ui/lines/client.h"
#include "common/base/text.h"

#include <string.h>

/* What stands for the block in the text, or NULL if the block is malformed. */
static const char *mention(const cJSON *block)
{
    const char *type = json_string(block, "type");
    const cJSON *resource = json_get(block, "resource");
    if (text_equal(type, "image")) {
        return json_string(block, "data") != NULL ? "" : NULL;
    }
    if (text_equal(type, "resource")) {
        return json_string(resource, "text") != NULL ? json_string(resource, "uri") : NULL;
    }
    if (text_equal(type, "resource_link")) {
        return json_string(block, "uri");
    }
    return text_equal(type, "text") ? json_string(block, "text") : NULL;
}

char *prompt_blocks_text(const cJSON *blocks)
{
    struct buffer text = {0};
    JSON_FOR (block, blocks) {
        const char *gap =
            text_starts_with(json_string_or(block, "type", ""), "resource") ? " " : "";
        buffer_printf(&text, "%s%s%s", gap, mention(block), gap);
    }
    JSON_FOR (block, blocks) {
        if (text_equal(json_string(block, "type"), "resource")) {
            buffer_printf(&text, "\n\n<attachment uri=\"%s\">\n%s\n</attachment>", mention(block),
                          json_string(json_get(block, "resource"), "text"));
        }
    }
    return buffer_steal(&text);
}

int prompt_blocks_check(const cJSON *blocks, struct error *error)
{
    if (!cJSON_IsArray(blocks)) {
        return error_set(error, "\"prompt\" must be a list of content blocks");
    }
    JSON_FOR (block, blocks) {
        if (mention(block) == NULL) {
            return error_set(error, "a prompt takes text, links, embedded text and images, and one "
                                    "block is none of those");
        }
    }
    AUTO_FREE char *text = prompt_blocks_text(blocks);
    if (strlen(text) > CLIENT_TASK_LIMIT) {
        return error_set(error, "the prompt has more than 1 MiB of text");
    }
    return text_trim(text)[0] == '\0' && json_find(blocks, "type", "image") == NULL
               ? error_set(error, "the prompt is empty")
               : 0;
}
