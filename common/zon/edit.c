#include "common/zon/edit.h"

#include "common/base/text.h"
#include "common/zon/read.h"

#include <string.h>

/* Stand for the code units that are not ASCII. Only the first takes up a column. */
#define WIDE '?'
#define NO_COLUMN '\x01'

/* The file with one byte for each code unit, so that it can be searched as ASCII. */
struct outline {
    struct buffer text;
    size_t unit_bytes;
    size_t low_byte; /* Its position in a unit. */
};

static void outline_finish(struct outline *outline)
{
    buffer_finish(&outline->text);
}

static void outline_init(struct outline *outline, const struct buffer *saved)
{
    const char *start = buffer_text(saved);
    bool is_big_endian = text_starts_with(start, "\xFE\xFF");
    bool is_utf16 = is_big_endian || text_starts_with(start, "\xFF\xFE");
    *outline = (struct outline){.unit_bytes = is_utf16 ? 2 : 1, .low_byte = is_big_endian ? 1 : 0};
    size_t marks = is_utf16 ? 2 : 0;
    while (text_starts_with(start + marks, "\xEF\xBB\xBF")) {
        marks += 3;
    }
    for (size_t at = 0; at + outline->unit_bytes <= saved->length; at += outline->unit_bytes) {
        const unsigned char *bytes = (const unsigned char *)start + at;
        unsigned unit = bytes[outline->low_byte];
        unit |= is_utf16 ? (unsigned)bytes[1 - outline->low_byte] << 8 : 0;
        bool continues = is_utf16 ? (unit & 0xFC00) == 0xDC00 : (unit & 0xC0) == 0x80;
        unit = unit < 0x80 && unit != NO_COLUMN ? unit : WIDE;
        buffer_append_byte(&outline->text, (char)(at < marks || continues ? NO_COLUMN : unit));
    }
}

static const char *end_of_line(const char *at)
{
    return at + strcspn(at, "\r\n");
}

static const char *next_line(const char *at)
{
    at = end_of_line(at);
    return at + (text_starts_with(at, "\r\n") ? 2 : strnlen(at, 1));
}

static const char *find(const char *text, uint32_t line, uint32_t column)
{
    for (; line > 1; line--) {
        text = next_line(text);
    }
    for (; *text != '\0' && (column > 1 || *text == NO_COLUMN); text++) {
        column -= *text != NO_COLUMN ? 1 : 0;
    }
    return text;
}

static char *indentation_of(const char *text, uint32_t line)
{
    const char *start = find(text, line, 1);
    return xstrndup(start, strspn(start, " \t"));
}

/* `start` goes before each line, and `step` once more for each level. */
static void write_item(struct buffer *out, const char *const *fields, const char *item,
                       const char *start, const char *step)
{
    if (*fields == NULL) {
        buffer_printf(out, "%s%s", start, item);
        return;
    }
    AUTO_FREE char *deeper = xasprintf("%s%s", start, step);
    buffer_printf(out, "%s.%s = .{", start, *fields);
    write_item(out, fields + 1, item, deeper, step);
    buffer_printf(out, "%s},", start);
}

/* Gives the text to insert into `holder`, and returns where it goes. */
static const char *compose(const char *text, const struct zon_value *holder,
                           const char *const *fields, const char *item, struct buffer *out)
{
    const char *inside = strchrnul(find(text, holder->place.line, holder->place.column), '{');
    inside += strnlen(inside, 1);
    const char *rest = inside + strspn(inside, " \t");
    bool ends_line = rest == end_of_line(rest) || text_starts_with(rest, "//");
    bool has_items = zon_count(holder) > 0;
    if (has_items && !ends_line) {
        write_item(out, fields, item, " ", "");
        return inside;
    }
    const char *model = end_of_line(*end_of_line(inside) != '\0' ? inside : text);
    AUTO_FREE char *newline =
        *model != '\0' ? xstrndup(model, (size_t)(next_line(model) - model)) : xstrdup("\n");
    const struct zon_value *first = has_items ? holder->items : holder;
    AUTO_FREE char *indentation = indentation_of(
        text, has_items && first->name != NULL ? first->name_place.line : first->place.line);
    const char *step = indentation[0] == '\t' ? "\t" : "    ";
    AUTO_FREE char *start = xasprintf("%s%s%s", newline, indentation, has_items ? "" : step);
    write_item(out, fields, item, start, step);
    if (!ends_line) {
        buffer_printf(out, "%s%s", newline, indentation);
    }
    return ends_line ? end_of_line(rest) : inside;
}

int zon_add_item(const char *file, struct buffer *saved, const char *const *fields,
                 const char *item, struct error *error)
{
    AUTO_ZON struct zon_value top = {0};
    if (zon_parse(file, buffer_text(saved), saved->length, &top, error) < 0) {
        return -1;
    }
    const struct zon_value *holder = &top;
    while (*fields != NULL && zon_field(holder, *fields) != NULL) {
        holder = zon_field(holder, *fields++);
    }
    if (holder->kind != ZON_STRUCT && holder->kind != ZON_LIST) {
        return zon_error(error, holder->place, "expected .{");
    }
    CLEANUP(outline_finish) struct outline outline;
    outline_init(&outline, saved);
    AUTO_BUFFER struct buffer added = {0};
    const char *text = buffer_text(&outline.text);
    size_t offset =
        (size_t)(compose(text, holder, fields, item, &added) - text) * outline.unit_bytes;

    AUTO_BUFFER struct buffer before = *saved;
    *saved = (struct buffer){0};
    buffer_append(saved, before.data, offset);
    for (size_t index = 0; index < added.length; index++) {
        char unit[2] = {0};
        unit[outline.low_byte] = added.data[index];
        buffer_append(saved, unit, outline.unit_bytes);
    }
    buffer_append(saved, before.data + offset, before.length - offset);
    return 0;
}
