#include "agentd/ui/screen/editor.h"

#include "agentd/ui/screen/keys.h"
#include "agentd/ui/screen/wrap.h"
#include "common/base/text.h"
#include "common/cli/width.h"

#include <stdlib.h>
#include <string.h>

#define PROMPT " › "

bool editor_insert(struct editor *editor, const char *text)
{
    size_t length = strlen(text);
    size_t after = editor->text.length - editor->cursor;
    if (length == 0 || !buffer_append(&editor->text, text, length)) {
        return length == 0;
    }
    char *place = editor->text.data + editor->cursor;
    memmove(place + length, place, after);
    memcpy(place, text, length); /* NOLINT(bugprone-not-null-terminated-result) */
    editor->cursor += length;
    return true;
}

static void erase_to(struct editor *editor, size_t place)
{
    size_t start = place < editor->cursor ? place : editor->cursor;
    size_t end = place < editor->cursor ? editor->cursor : place;
    if (start < end) {
        memmove(editor->text.data + start, editor->text.data + end, editor->text.length - end);
        buffer_truncate(&editor->text, editor->text.length - (end - start));
    }
    editor->cursor = start;
}

/* Whether the cursor may stand here: not within a character, nor before a combining mark. */
static bool is_boundary(const struct editor *editor, size_t place)
{
    uint32_t character = 0;
    return place == 0 || place == editor->text.length ||
           (text_decode_utf8(editor->text.data + place, editor->text.length - place, &character) >
                0 &&
            width_of_character(character) > 0);
}

/* `direction` is 1 or -1. */
static size_t step(const struct editor *editor, size_t place, int direction)
{
    if (place == (direction > 0 ? editor->text.length : 0)) {
        return place;
    }
    do {
        place += (size_t)direction;
    } while (!is_boundary(editor, place));
    return place;
}

/* Goes on for as long as the next byte is one of `set`, or as long as it is not. */
static size_t pass(const struct editor *editor, size_t place, int direction, const char *set,
                   bool among)
{
    while (place != (direction > 0 ? editor->text.length : 0) &&
           (strchr(set, editor->text.data[direction > 0 ? place : place - 1]) != NULL) == among) {
        place += (size_t)direction;
    }
    return place;
}

static size_t word_edge(const struct editor *editor, int direction)
{
    size_t word = pass(editor, editor->cursor, direction, " \t\n", true);
    return pass(editor, word, direction, " \t\n", false);
}

static size_t line_edge(const struct editor *editor, size_t place, int direction)
{
    return pass(editor, place, direction, "\n", false);
}

static bool change_line(struct editor *editor, int direction)
{
    size_t edge = line_edge(editor, editor->cursor, direction);
    if (edge == (direction > 0 ? editor->text.length : 0)) {
        return false;
    }
    size_t start = line_edge(editor, editor->cursor, -1);
    AUTO_FREE char *before = xstrndup(editor->text.data + start, editor->cursor - start);
    size_t target = line_edge(editor, edge + (size_t)direction, -1);
    AUTO_FREE char *line =
        xstrndup(editor->text.data + target, line_edge(editor, target, 1) - target);
    editor->cursor = target + width_fit(line, width_of_text(before));
    return true;
}

static void recall(struct editor *editor, int direction)
{
    if (editor->recalled == (direction > 0 ? editor->history.count : 0)) {
        return;
    }
    /* What was being written joins the history, so that it is not lost. */
    if (editor->recalled == 0 && editor->text.length > 0) {
        strings_add(&editor->history, editor->text.data);
        editor->recalled = 1;
    }
    editor->recalled += (size_t)direction;
    buffer_truncate(&editor->text, editor->cursor = 0);
    if (editor->recalled > 0) {
        editor_insert(editor, editor->history.items[editor->history.count - editor->recalled]);
    }
}

/* Where a key moves the cursor or erases to; SIZE_MAX if it does neither. */
static size_t destination(const struct editor *editor, int code)
{
    switch (code) {
    case PRESS_LEFT:
    case PRESS_CONTROL('B'):
    case PRESS_BACKSPACE:
        return step(editor, editor->cursor, -1);
    case PRESS_RIGHT:
    case PRESS_CONTROL('F'):
    case PRESS_DELETE:
    case PRESS_CONTROL('D'):
        return step(editor, editor->cursor, 1);
    case PRESS_WORD_LEFT:
    case PRESS_CONTROL('W'):
        return word_edge(editor, -1);
    case PRESS_WORD_RIGHT:
        return word_edge(editor, 1);
    case PRESS_HOME:
    case PRESS_CONTROL('A'):
    case PRESS_CONTROL('U'):
        return line_edge(editor, editor->cursor, -1);
    case PRESS_END:
    case PRESS_CONTROL('E'):
    case PRESS_CONTROL('K'):
        return line_edge(editor, editor->cursor, 1);
    default:
        return SIZE_MAX;
    }
}

static bool erases(int code)
{
    return code == PRESS_BACKSPACE || code == PRESS_DELETE || code == PRESS_CONTROL('D') ||
           code == PRESS_CONTROL('W') || code == PRESS_CONTROL('U') || code == PRESS_CONTROL('K');
}

bool editor_press(struct editor *editor, int code)
{
    if (code == PRESS_UP || code == PRESS_DOWN) {
        return change_line(editor, code == PRESS_DOWN ? 1 : -1);
    }
    if (code == PRESS_CONTROL('P') || code == PRESS_CONTROL('N')) {
        recall(editor, code == PRESS_CONTROL('P') ? 1 : -1);
        return true;
    }
    size_t place = destination(editor, code);
    if (place == SIZE_MAX || editor->text.length == 0) {
        return false;
    }
    if (erases(code)) {
        erase_to(editor, place);
    } else {
        editor->cursor = place;
    }
    return true;
}

char *editor_take(struct editor *editor)
{
    char *text = text_trim(buffer_steal(&editor->text));
    editor->cursor = 0;
    editor->recalled = 0;
    if (text[0] != '\0') {
        strings_add(&editor->history, text);
    }
    return text;
}

/* The rows as they are shown, and where among them the cursor is. */
struct layout {
    struct strings rows;
    int cursor_row;
    int cursor_column;
};

static void lay_out_line(const char *line, size_t cursor, int width, struct layout *layout)
{
    size_t start = 0;
    do {
        AUTO_BUFFER struct buffer shown = {0};
        size_t end = start + wrap_row(line + start, width, WRAP_WORDS, &shown);
        if (cursor >= start && cursor <= end) {
            AUTO_FREE char *before = xstrndup(line + start, cursor - start);
            AUTO_BUFFER struct buffer part = {0};
            wrap_row(before, width, WRAP_WORDS, &part);
            layout->cursor_row = (int)layout->rows.count;
            layout->cursor_column = width_of_text(buffer_text(&part));
        }
        strings_add(&layout->rows, buffer_text(&shown));
        start = end;
    } while (line[start] != '\0');
}

static struct layout lay_out(const struct editor *editor, int width)
{
    struct layout layout = {0};
    for (size_t start = 0; start <= editor->text.length;) {
        size_t end = line_edge(editor, start, 1);
        AUTO_FREE char *line = xstrndup(buffer_text(&editor->text) + start, end - start);
        lay_out_line(line, editor->cursor >= start ? editor->cursor - start : SIZE_MAX,
                     width - width_of_text(PROMPT) - 1, &layout);
        start = end + 1;
    }
    return layout;
}

int editor_rows(const struct editor *editor, int width)
{
    struct layout layout = lay_out(editor, width);
    int rows = (int)layout.rows.count;
    strings_finish(&layout.rows);
    return rows;
}

void editor_draw(const struct editor *editor, struct area area, const char *placeholder)
{
    struct layout layout = lay_out(editor, area.width);
    int first = layout.cursor_row < area.height ? 0 : layout.cursor_row - area.height + 1;
    int column = screen_put(area.top, 0, area.width, INK_ACCENT, first > 0 ? " ↑ " : PROMPT);
    for (int row = 0; row < area.height && first + row < (int)layout.rows.count; row++) {
        screen_put(area.top + row, column, area.width, INK_PLAIN, layout.rows.items[first + row]);
    }
    if (first + area.height < (int)layout.rows.count) {
        screen_put(area.top + area.height - 1, 0, area.width, INK_ACCENT, " ↓ ");
    }
    if (editor->text.length == 0) {
        screen_put_clipped(area.top, column, area.width - 1, INK_DIM, placeholder);
    }
    screen_place_cursor(area.top + layout.cursor_row - first, column + layout.cursor_column);
    strings_finish(&layout.rows);
}

void editor_finish(struct editor *editor)
{
    buffer_finish(&editor->text);
    strings_finish(&editor->history);
}
