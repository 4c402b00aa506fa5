#include "agentd/ui/acp/version2.h"

#include "agentd/ui/acp/wire.h"
#include "common/base/text.h"

#include <string.h>

static void move_field(cJSON *source, const char *key, cJSON *target, const char *new_key)
{
    cJSON *value = cJSON_DetachItemFromObjectCaseSensitive(source, key);
    if (value != NULL) {
        json_set(target, new_key, value);
    }
}

/* An agent may send any shape. Its lists hold only objects, once display_clean has seen them. */
static cJSON *first_of(const cJSON *object, const char *key)
{
    const cJSON *list = json_get(object, key);
    return cJSON_IsArray(list) ? list->child : NULL;
}

static size_t append_marked(struct buffer *out, char mark, const char *text)
{
    size_t count = 0;
    for (; *text != '\0'; count++) {
        size_t length = strcspn(text, "\n");
        buffer_printf(out, "%c%.*s\n", mark, (int)length, text);
        text += text[length] == '\n' ? length + 1 : length;
    }
    return count;
}

/* The texts may be excerpts, so the patch is one hunk whose lines count from the excerpt's start.
 */
static void rewrite_diff(cJSON *diff)
{
    const char *path = json_string_or(diff, "path", "");
    bool is_new = json_string(diff, "oldText") == NULL;
    AUTO_BUFFER struct buffer lines = {0};
    size_t removed = append_marked(&lines, '-', json_string_or(diff, "oldText", ""));
    size_t added = append_marked(&lines, '+', json_string_or(diff, "newText", ""));
    AUTO_FREE char *text = xasprintf("diff --git %s %s\n--- %s\n+++ %s\n@@ -%d,%zu +%d,%zu @@\n%s",
                                     path, path, is_new ? "/dev/null" : path, path, removed > 0,
                                     removed, added > 0, added, buffer_text(&lines));
    json_set_string(json_set(diff, "patch", wire_object("format", "git_patch")), "text", text);
    cJSON *change = json_push(json_set(diff, "changes", json_array()),
                              wire_object("operation", is_new ? "add" : "modify"));
    move_field(diff, "path", change, "path");
    cJSON_DeleteItemFromObjectCaseSensitive(diff, "oldText");
    cJSON_DeleteItemFromObjectCaseSensitive(diff, "newText");
}

static void rewrite_tool_call(cJSON *call)
{
    for (cJSON *item = first_of(call, "content"); item != NULL; item = item->next) {
        if (text_equal(json_string(item, "type"), "diff")) {
            rewrite_diff(item);
        }
    }
}

void version2_settings(cJSON *holder)
{
    cJSON_DeleteItemFromObjectCaseSensitive(holder, "modes");
    for (cJSON *option = first_of(holder, "configOptions"); option != NULL; option = option->next) {
        move_field(option, "id", option, "configId");
        for (cJSON *group = first_of(option, "options"); group != NULL; group = group->next) {
            move_field(group, "group", group, "groupId");
        }
    }
}

bool version2_update(cJSON *update, const char *message_id)
{
    const char *kind = json_string_or(update, "sessionUpdate", "");
    if (text_equal(kind, "current_mode_update")) {
        return false;
    }
    if (text_ends_with(kind, "_chunk")) {
        json_set_string(update, "messageId", message_id);
    } else if (text_starts_with(kind, "tool_call")) {
        json_set_string(update, "sessionUpdate", "tool_call_update");
        rewrite_tool_call(update);
    } else if (text_equal(kind, "plan")) {
        cJSON *plan = json_set(update, "plan", wire_object("type", "items"));
        json_set_string(plan, "planId", "plan");
        move_field(update, "entries", plan, "entries");
        json_set_string(update, "sessionUpdate", "plan_update");
    }
    for (cJSON *command = first_of(update, "availableCommands"); command != NULL;
         command = command->next) {
        json_set_string(command, "type", "command");
        if (cJSON_IsObject(json_get(command, "input"))) {
            json_set_string(json_get(command, "input"), "type", "text");
        }
    }
    version2_settings(update);
    return true;
}

void version2_permission(cJSON *parameters)
{
    cJSON *call = json_get(parameters, "toolCall");
    rewrite_tool_call(call);
    json_set_string(parameters, "title", json_string(call, "title"));
    move_field(parameters, "toolCall",
               json_set(parameters, "subject", wire_object("type", "tool_call")), "toolCall");
}
