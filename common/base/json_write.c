/* Printing JSON. cJSON's printer rounds large integers and has no canonical form. */
#include "common/base/json.h"

#include "common/base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct writer {
    struct buffer *out;
    bool canonical;
    bool saw_fraction;
};

static void write_escape(struct buffer *out, uint32_t character)
{
    if (character == '"' || character == '\\') {
        buffer_append(out, (const char[]){'\\', (char)character}, 2);
    } else if (character == '\n' || character == '\t') {
        buffer_append_text(out, character == '\n' ? "\\n" : "\\t");
    } else {
        buffer_printf(out, "\\u%04x", character);
    }
}

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

static void write_string(const struct writer *writer, const char *text)
{
    size_t length = strlen(text);
    size_t written = 0;
    buffer_append_byte(writer->out, '"');
    for (size_t offset = 0; offset < length;) {
        if (is_plain(text[offset])) {
            offset++;
            continue;
        }
        uint32_t character = 0xFFFD;
        size_t size = text_decode_utf8(text + offset, length - offset, &character);
        size_t next = offset + (size > 0 ? size : 1);
        bool control = character < ' ' || (character >= 0x7F && character <= 0x9F);
        if (character == '"' || character == '\\' || size == 0 || (control && !writer->canonical)) {
            buffer_append(writer->out, text + written, offset - written);
            write_escape(writer->out, character);
            written = next;
        }
        offset = next;
    }
    buffer_append(writer->out, text + written, length - written);
    buffer_append_byte(writer->out, '"');
}

static void write_number(struct writer *writer, double value)
{
    if (fabs(value) <= 0x1p53 && value == floor(value)) {
        buffer_printf(writer->out, "%lld", (long long)value);
        return;
    }
    writer->saw_fraction = true;
    AUTO_FREE char *brief = xasprintf("%.15g", value);
    if (!isfinite(value)) {
        buffer_append_text(writer->out, "null");
    } else if (strtod(brief, NULL) == value) {
        buffer_append_text(writer->out, brief);
    } else {
        buffer_printf(writer->out, "%.17g", value);
    }
}

struct member {
    const cJSON *value;
};

static int compare_members(const void *left, const void *right)
{
    return strcmp(((const struct member *)left)->value->string,
                  ((const struct member *)right)->value->string);
}

static void write_value(struct writer *writer, const cJSON *value);

static void write_members(struct writer *writer, const cJSON *container)
{
    bool is_object = cJSON_IsObject(container);
    AUTO_FREE struct member *members = NULL;
    size_t count = 0;
    JSON_FOR (item, container) {
        ARRAY_PUSH(members, count)->value = item;
    }
    if (is_object && writer->canonical && count > 1) {
        qsort(members, count, sizeof(*members), compare_members);
    }
    buffer_append_byte(writer->out, is_object ? '{' : '[');
    for (size_t index = 0; index < count; index++) {
        buffer_append_text(writer->out, index > 0 ? "," : "");
        if (is_object) {
            write_string(writer, members[index].value->string);
            buffer_append_byte(writer->out, ':');
        }
        write_value(writer, members[index].value);
    }
    buffer_append_byte(writer->out, is_object ? '}' : ']');
}

static void write_value(struct writer *writer, const cJSON *value)
{
    if (cJSON_IsString(value)) {
        write_string(writer, value->valuestring);
    } else if (cJSON_IsNumber(value)) {
        write_number(writer, value->valuedouble);
    } else if (cJSON_IsObject(value) || cJSON_IsArray(value)) {
        write_members(writer, value);
    } else if (cJSON_IsBool(value)) {
        buffer_append_text(writer->out, cJSON_IsTrue(value) ? "true" : "false");
    } else {
        buffer_append_text(writer->out, "null");
    }
}

void json_write(struct buffer *out, const cJSON *value)
{
    write_value(&(struct writer){.out = out}, value);
}

char *json_print(const cJSON *value)
{
    struct buffer out = {0};
    json_write(&out, value);
    return buffer_steal(&out);
}

int json_write_canonical(struct buffer *out, const cJSON *value, struct error *error)
{
    struct writer writer = {.out = out, .canonical = true};
    write_value(&writer, value);
    return writer.saw_fraction ? error_set(error, "signed JSON may only hold whole numbers") : 0;
}

char *json_quote(const char *text)
{
    AUTO_JSON cJSON *string = memory_required(cJSON_CreateString(text));
    return json_print(string);
}
