/* Lines of text, and scrolling views of them. Only what is on the screen is ever laid out. */
#pragma once

#include "agentd/ui/screen/screen.h"
#include "agentd/ui/screen/wrap.h"

enum { LINE_MARGIN_SIZE = 16, PAGE_LONGEST_LINE = 4096 };

/* The margin and the tag are ours. The text may be anyone's, and never reaches either. */
struct page_line {
    char margin[LINE_MARGIN_SIZE];
    const char *hanging; /* The margin of later rows, right-aligned; NULL for a blank one. */
    const char *tag;     /* At the right edge of a clipped line; may be NULL. */
    char *text;
    enum ink margin_ink; /* Of the tag too. */
    enum ink ink;
    enum wrap_mode mode;
    unsigned char indent;
    bool bold_first_word; /* Of a clipped line. */
};

/* `{0}` is an empty one. */
struct page {
    struct page_line *lines;
    size_t count;
};

/*
 * Adds a line like `model`, with a copy of that much of `text`. Laying a line out costs its length,
 * so one longer than PAGE_LONGEST_LINE goes on in further lines, unless it is clipped.
 */
void page_add(struct page *page, const struct page_line *model, const char *text, size_t length);

/* Adds one for each line of `text`. Those after the first start with the hanging margin. */
void page_add_text(struct page *page, const struct page_line *model, const char *text);

/* Removes the lines from `first` up to `end`. */
void page_remove(struct page *page, size_t first, size_t end);
void page_finish(struct page *page);

/* `{0}` with an `end` shows the start. */
struct view {
    size_t first; /* It covers the lines from `first` up to `end`. */
    size_t end;
    size_t top; /* The line at the top, less `hidden_rows` of it. */
    int hidden_rows;
    bool follows;     /* It stays at the end as lines are added. */
    struct area area; /* From the last drawing, as are the next two. */
    size_t bottom;    /* After the last line that showed whole. */
    bool has_more;
};

/* How many rows the view's lines take, counting no further than `most`. */
int view_rows(const struct view *view, const struct page *page, int width, int most);

void view_draw(struct view *view, const struct page *page, struct area area);

/* Scrolls if this is an arrow, Page Up, Page Down, Home or End, and says whether it was. */
bool view_press(struct view *view, const struct page *page, int code);
