#include "policyd/ctl/csv.h"

#include "common/base/text.h"

#include <stdio.h>
#include <string.h>

/* Some locales split at semicolons whatever the quotes, so a cell may also start after one. */
static bool starts_formula(const char *text, const char *at)
{
    const char *before = at;
    while (before > text && (before[-1] == ' ' || before[-1] == '"')) {
        before--;
    }
    return strchr("=+-@", *at) != NULL && (before == text || before[-1] == ';');
}

static void append_text(struct buffer *row, const char *text)
{
    AUTO_FREE char *safe = text_safe(text);
    buffer_append_byte(row, '"');
    for (const char *at = safe; *at != '\0'; at++) {
        if (starts_formula(safe, at)) {
            buffer_append_byte(row, '\'');
        } else if (*at == '"') {
            buffer_append_byte(row, '"');
        }
        buffer_append_byte(row, *at);
    }
    buffer_append_byte(row, '"');
}

void csv_print_heading(const char *const *fields)
{
    for (const char *const *field = fields; *field != NULL; field++) {
        printf("%s%s", *field, field[1] != NULL ? "," : "\r\n");
    }
}

void csv_print_row(const cJSON *item, const char *const *fields)
{
    AUTO_BUFFER struct buffer row = {0};
    for (const char *const *field = fields; *field != NULL; field++) {
        const cJSON *value = json_get(item, *field);
        if (cJSON_IsString(value)) {
            append_text(&row, value->valuestring);
        } else if (cJSON_IsNumber(value)) {
            json_write(&row, value);
        }
        buffer_append_text(&row, field[1] != NULL ? "," : "\r\n");
    }
    fputs(buffer_text(&row), stdout);
}
