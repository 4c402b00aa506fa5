#include "agentd/ui/screen/page.h"

#include "agentd/ui/screen/keys.h"
#include "common/base/text.h"
#include "common/cli/width.h"

#include <stdlib.h>
#include <string.h>

/* Room for the longest escape, so that no character is ever shown in part. */
enum { LEAST_TEXT_WIDTH = 10 };

static void hang(struct page_line *line)
{
    const char *hanging = line->hanging != NULL ? line->hanging : "";
    AUTO_FREE char *margin =
        xasprintf("%*s%s", width_of_text(line->margin) - width_of_text(hanging), "", hanging);
    text_copy(line->margin, sizeof(line->margin), margin);
}

void page_add(struct page *page, const struct page_line *model, const char *text, size_t length)
{
    struct page_line next = *model;
    for (;; hang(&next)) {
        size_t taken = length < PAGE_LONGEST_LINE ? length : PAGE_LONGEST_LINE;
        while (taken < length && (text[taken] & 0xC0) == 0x80) {
            taken++;
        }
        next.text = xstrndup(text, taken);
        *ARRAY_PUSH(page->lines, page->count) = next;
        text += taken;
        length -= taken;
        if (length == 0 || model->mode == WRAP_CLIP) {
            return;
        }
    }
}

void page_add_text(struct page *page, const struct page_line *model, const char *text)
{
    struct page_line next = *model;
    do {
        size_t length = strcspn(text, "\n");
        page_add(page, &next, text, length);
        text += text[length] == '\n' ? length + 1 : length;
        hang(&next);
    } while (*text != '\0');
}

void page_remove(struct page *page, size_t first, size_t end)
{
    if (first >= end) {
        return;
    }
    for (size_t index = first; index < end; index++) {
        free(page->lines[index].text);
    }
    memmove(&page->lines[first], &page->lines[end], (page->count - end) * sizeof(*page->lines));
    page->count -= end - first;
}

void page_finish(struct page *page)
{
    page_remove(page, 0, page->count);
    free(STEAL(page->lines));
}

/* The columns before the text. Deep indents give way in a narrow window. */
static int text_start(const struct page_line *line, int width)
{
    int margin = width_of_text(line->margin);
    int spare = width - 1 - LEAST_TEXT_WIDTH - margin;
    return margin + (line->indent < spare ? line->indent : spare > 0 ? spare : 0);
}

/* The last column stays empty, so that no text can make the terminal wrap. */
static int text_width(const struct page_line *line, int width)
{
    return width - 1 - text_start(line, width);
}

static int rows_of(const struct page_line *line, int width)
{
    return wrap_count(line->text, text_width(line, width), line->mode);
}

int view_rows(const struct view *view, const struct page *page, int width, int most)
{
    int rows = 0;
    for (size_t index = view->first; index < view->end && rows < most; index++) {
        rows += rows_of(&page->lines[index], width);
    }
    return rows < most ? rows : most;
}

static void scroll_by(struct view *view, const struct page *page, int rows)
{
    int width = view->area.width;
    view->hidden_rows += rows;
    while (view->hidden_rows < 0 && view->top > view->first) {
        view->hidden_rows += rows_of(&page->lines[--view->top], width);
    }
    view->hidden_rows = view->hidden_rows > 0 ? view->hidden_rows : 0;
    while (view->top < view->end && view->hidden_rows >= rows_of(&page->lines[view->top], width)) {
        view->hidden_rows -= rows_of(&page->lines[view->top++], width);
    }
}

/* Keeps the view within its lines, with no blank rows below while there are lines above. */
static void settle(struct view *view, const struct page *page)
{
    struct view last = *view;
    last.top = view->end;
    last.hidden_rows = 0;
    scroll_by(&last, page, -view->area.height);
    if (view->top < view->first) {
        view->top = view->first;
        view->hidden_rows = 0;
    }
    scroll_by(view, page, 0);
    view->has_more =
        !view->follows &&
        (view->top < last.top || (view->top == last.top && view->hidden_rows < last.hidden_rows));
    if (!view->has_more) {
        view->top = last.top;
        view->hidden_rows = last.hidden_rows;
    }
}

static void draw_clipped(const struct page_line *line, int row, int column, int limit)
{
    if (line->tag != NULL &&
        screen_put_right(row, column + LEAST_TEXT_WIDTH, limit, line->margin_ink, line->tag)) {
        limit -= width_of_text(line->tag) + 2;
    }
    int end = screen_put_clipped(row, column, limit, line->ink, line->text);
    if (line->bold_first_word) {
        AUTO_FREE char *word = xstrndup(line->text, strcspn(line->text, " "));
        screen_put_clipped(row, column, end, INK_BOLD, word);
    }
}

/* Draws from `row`, which may lie above the area, and returns the row after the line. */
static int draw_line(const struct page_line *line, struct area area, int row)
{
    int column = area.left + text_start(line, area.width);
    int limit = column + text_width(line, area.width);
    const char *text = line->text;
    const char *margin = line->margin;
    do {
        AUTO_BUFFER struct buffer shown = {0};
        text += wrap_row(text, limit - column, line->mode, &shown);
        if (row >= area.top + area.height) {
            return row + 1;
        }
        if (row >= area.top) {
            screen_put(row, column - width_of_text(margin), column, line->margin_ink, margin);
            if (line->mode == WRAP_CLIP) {
                draw_clipped(line, row, column, limit);
            } else {
                screen_put(row, column, limit, line->ink, buffer_text(&shown));
            }
        }
        margin = line->hanging != NULL ? line->hanging : "";
        row++;
    } while (*text != '\0' && line->mode != WRAP_CLIP);
    return row;
}

void view_draw(struct view *view, const struct page *page, struct area area)
{
    view->area = area;
    settle(view, page);
    int row = area.top - view->hidden_rows;
    view->bottom = view->top;
    for (size_t index = view->top; index < view->end && row < area.top + area.height; index++) {
        row = draw_line(&page->lines[index], area, row);
        view->bottom = row <= area.top + area.height ? index + 1 : index;
    }
}

bool view_press(struct view *view, const struct page *page, int code)
{
    int leaf = view->area.height > 2 ? view->area.height - 2 : 1;
    int rows = code == PRESS_UP || code == PRESS_DOWN             ? 1
               : code == PRESS_PAGE_UP || code == PRESS_PAGE_DOWN ? leaf
                                                                  : 0;
    if (rows == 0 && code != PRESS_HOME && code != PRESS_END) {
        return false;
    }
    if (view->area.width == 0) {
        return true;
    }
    settle(view, page);
    view->follows = false;
    if (rows == 0) {
        view->top = code == PRESS_HOME ? view->first : view->end;
        view->hidden_rows = 0;
    }
    scroll_by(view, page, code == PRESS_UP || code == PRESS_PAGE_UP ? -rows : rows);
    settle(view, page);
    return true;
}
