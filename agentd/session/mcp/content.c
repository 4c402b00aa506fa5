#include "agentd/session/mcp/content.h"

#include "common/base/text.h"
#include "common/crypto/digest.h"

#include <ctype.h>
#include <string.h>

enum {
    LONGEST_NAME = 64,
    DIGEST_DIGITS = 8,
    DESCRIPTION_LIMIT = 4 << 10,
    SCHEMA_LIMIT = 32 << 10,
};

char *content_tool_name(const char *server, const char *tool, bool distinct)
{
    AUTO_FREE char *name = xasprintf("mcp__%s__%s", server, tool);
    for (char *letter = name; *letter != '\0'; letter++) {
        if (!isalnum((unsigned char)*letter) && *letter != '_' && *letter != '-') {
            *letter = '_';
            distinct = true;
        }
    }
    if (!distinct && strlen(name) <= LONGEST_NAME) {
        return STEAL(name);
    }
    AUTO_FREE char *real = xasprintf("%zu %s%s", strlen(server), server, tool);
    char digest[SHA256_HEX_SIZE];
    sha256_hex(real, strlen(real), digest);
    return xasprintf("%.*s_%.*s", LONGEST_NAME - DIGEST_DIGITS - 1, name, DIGEST_DIGITS, digest);
}

static char *cut_with_note(const char *text, int limit)
{
    size_t length = strlen(text);
    if (length <= (size_t)limit) {
        return xstrdup(text);
    }
    while (limit > 0 && ((unsigned char)text[limit] & 0xC0) == 0x80) {
        limit--;
    }
    return xasprintf("%.*s\n[Cut after %d of %zu bytes.]", limit, text, limit, length);
}

/* Providers refuse a whole request if one schema is not plainly that of an object. */
static cJSON *object_schema(const cJSON *given)
{
    static const char *const refused[] = {"anyOf", "oneOf", "allOf", "not", "enum"};
    cJSON *schema = cJSON_IsObject(given) ? json_copy(given) : json_object();
    json_set_string(schema, "type", "object");
    if (!cJSON_IsObject(json_get(schema, "properties"))) {
        json_set(schema, "properties", json_object());
    }
    for (size_t index = 0; index < ARRAY_LENGTH(refused); index++) {
        cJSON_DeleteItemFromObjectCaseSensitive(schema, refused[index]);
    }
    return schema;
}

cJSON *content_tool_definition(const char *name, const cJSON *listed)
{
    AUTO_JSON cJSON *definition = json_object();
    AUTO_FREE char *description =
        cut_with_note(json_string_or(listed, "description", ""), DESCRIPTION_LIMIT);
    json_set_string(definition, "name", name);
    json_set_string(definition, "description", description);
    AUTO_FREE char *schema = json_print(
        json_set(definition, "input_schema", object_schema(json_get(listed, "inputSchema"))));
    return strlen(schema) <= SCHEMA_LIMIT ? STEAL(definition) : NULL;
}

static void add_item(struct strings *lines, const cJSON *item)
{
    const char *type = json_string_or(item, "type", "unknown");
    const cJSON *resource = json_get(item, "resource");
    if (text_equal(type, "text")) {
        strings_add(lines, json_string_or(item, "text", ""));
    } else if (text_equal(type, "resource_link")) {
        strings_addf(lines, "[Link: %s]", json_string_or(item, "uri", ""));
    } else if (resource != NULL) {
        strings_addf(lines, "[Resource: %s]\n%s", json_string_or(resource, "uri", ""),
                     json_string_or(resource, "text", "[Binary content is not shown.]"));
    } else {
        strings_addf(lines, "[Content of type %.40s is not shown.]",
                     json_string_or(item, "mimeType", type));
    }
}

char *content_result_text(const cJSON *result)
{
    AUTO_STRINGS struct strings lines = {0};
    const cJSON *content = json_get(result, "content");
    const cJSON *structured = json_get(result, "structuredContent");
    bool has_text = false;
    JSON_FOR (item, content) {
        has_text |= text_equal(json_string(item, "type"), "text");
        add_item(&lines, item);
    }
    if (structured != NULL && !has_text) {
        AUTO_FREE char *printed = json_print(structured);
        strings_add(&lines, printed);
    }
    AUTO_FREE char *text = strings_join(&lines, "\n");
    return cut_with_note(text, CONTENT_RESULT_LIMIT);
}
