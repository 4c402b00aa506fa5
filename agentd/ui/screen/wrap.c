#include "agentd/ui/screen/wrap.h"

#include "common/base/text.h"
#include "common/cli/width.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum {
    TAB_COLUMNS = 4,
    MOST_MARKS = 4, /* The combining marks that a cell of ncurses holds. */
    EMOJI_SELECTOR = 0xFE0F,
};

struct row {
    struct buffer text;
    int columns;
    int marks; /* On its last character. */
};

static bool is_variation_selector(uint32_t character)
{
    return (character >= 0xFE00 && character <= 0xFE0F) ||
           (character >= 0xE0100 && character <= 0xE01EF);
}

/* The terminal may give such a character another width than we do, or show nothing of it. */
static bool is_doubtful(uint32_t character, const struct row *row)
{
    int width = wcwidth((wchar_t)character);
    if (width < 0) {
        return MB_CUR_MAX > 1;
    }
    return width == 0 &&
           (row->columns == 0 || row->marks == MOST_MARKS || is_variation_selector(character));
}

/* Appends the character at `text` as it is shown, and returns its size. */
static size_t append_shown(struct row *row, const char *text, enum wrap_mode mode)
{
    uint32_t character = 0;
    size_t size = text_decode_utf8(text, strnlen(text, 4), &character);
    size_t start = row->text.length;
    if (character >= ' ' && character < 0x7F) {
        buffer_append_byte(&row->text, *text);
    } else if (character == '\t') {
        buffer_printf(&row->text, "%*s", TAB_COLUMNS - row->columns % TAB_COLUMNS, "");
    } else if (character == EMOJI_SELECTOR && mode == WRAP_WORDS) {
        return size;
    } else if (size > 1 && is_doubtful(character, row)) {
        buffer_printf(&row->text, "\\u{%x}", character);
    } else {
        text_append_safe(&row->text, text, size > 0 ? size : 1, TEXT_ONE_LINE);
    }
    int width = width_of_text(row->text.data + start);
    row->columns += width;
    row->marks = width == 0 ? row->marks + 1 : 0;
    return size > 0 ? size : 1;
}

size_t wrap_row(const char *text, int width, enum wrap_mode mode, struct buffer *shown)
{
    struct row row = {0};
    size_t taken = 0;
    size_t kept = 0;
    size_t taken_at_break = 0;
    size_t kept_at_break = 0;
    bool has_word = false;
    while (text[taken] != '\0') {
        int before = row.columns;
        size_t size = append_shown(&row, text + taken, mode);
        bool fits = row.columns <= width;
        kept = fits ? row.text.length : kept;
        /* Wide scripts have no spaces, and break anywhere. */
        if ((text[taken] == ' ' && has_word && (fits || mode == WRAP_WORDS)) ||
            (fits && size > 1 && row.columns == before + 2)) {
            taken_at_break = taken + size;
            kept_at_break = kept;
        }
        has_word |= text[taken] != ' ';
        if (fits) {
            taken += size;
            continue;
        }
        if (mode != WRAP_CLIP && taken_at_break > 0) {
            taken = taken_at_break;
            kept = kept_at_break;
        } else if (taken == 0 && mode != WRAP_CLIP) {
            taken = size;
            kept = width_fit(row.text.data, width);
        }
        break;
    }
    if (shown != NULL) {
        buffer_append(shown, buffer_text(&row.text), kept);
    }
    buffer_finish(&row.text);
    return taken;
}

int wrap_count(const char *text, int width, enum wrap_mode mode)
{
    int rows = 1;
    while (mode != WRAP_CLIP && *(text += wrap_row(text, width, mode, NULL)) != '\0') {
        rows++;
    }
    return rows;
}
