#include "agentd/session/apply/wording.h"

#include "common/base/text.h"

#include <ctype.h>
#include <string.h>

enum { MOST_NAMED = 10 };

char *wording_name_some(const struct strings *paths)
{
    AUTO_STRINGS struct strings names = {0};
    for (size_t index = 0; index < paths->count && index < MOST_NAMED; index++) {
        AUTO_FREE char *name = text_safe(paths->items[index]);
        strings_add(&names, name);
    }
    if (paths->count > MOST_NAMED) {
        strings_addf(&names, "and %zu more", paths->count - MOST_NAMED);
    }
    return strings_join(&names, ", ");
}

char *wording_quote(const char *text)
{
    bool plain = text[0] != '\0';
    struct buffer quoted = {0};
    buffer_append_byte(&quoted, '\'');
    for (const char *next = text; *next != '\0'; next++) {
        plain = plain && (isalnum((unsigned char)*next) || strchr("/._-+@", *next) != NULL);
        buffer_append(&quoted, *next == '\'' ? "'\\''" : next, *next == '\'' ? 4 : 1);
    }
    buffer_append_byte(&quoted, '\'');
    if (plain) {
        buffer_truncate(&quoted, 0);
        buffer_append_text(&quoted, text);
    }
    return buffer_steal(&quoted);
}

void wording_append_section(struct buffer *out, const char *heading, const struct strings *lines)
{
    if (lines->count > 0) {
        buffer_printf(out, "%s%s:\n", out->length > 0 ? "\n" : "", heading);
    }
    for (size_t index = 0; index < lines->count; index++) {
        buffer_printf(out, "  %s\n", lines->items[index]);
    }
}
