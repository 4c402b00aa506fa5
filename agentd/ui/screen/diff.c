#include "agentd/ui/screen/diff.h"

#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

#define FILE_START "diff --git "

enum { MOST_NUMBERED = 99999, MOST_EDIT_LINES = 12 };

struct reader {
    struct page *page;
    bool in_header;
    bool has_files;
    unsigned long old_number; /* Both are 0 for bare lines. */
    unsigned long new_number;
};

static void add(struct reader *reader, enum ink ink, const char *text)
{
    struct page_line model = {.margin = " ", .margin_ink = INK_DIM, .ink = ink, .mode = WRAP_EXACT};
    page_add(reader->page, &model, text, strlen(text));
}

/* "a/NAME b/NAME" is shown as NAME. */
static void start_file(struct reader *reader, const char *names)
{
    size_t half = strlen(names) / 2;
    bool same = half > 2 && text_starts_with(names, "a/") &&
                text_starts_with(names + half, " b/") &&
                strncmp(names + 2, names + half + 3, half - 2) == 0;
    if (reader->has_files) {
        add(reader, INK_PLAIN, "");
    }
    add(reader, INK_BOLD, same ? names + half + 3 : names);
    reader->in_header = true;
    reader->has_files = true;
}

static void start_hunk(struct reader *reader, const char *text)
{
    const char *plus = strchr(text, '+');
    reader->in_header = false;
    reader->old_number = strtoul(text + strlen("@@ -"), NULL, 10);
    reader->new_number = plus != NULL ? strtoul(plus + 1, NULL, 10) : 0;
    add(reader, INK_ACCENT, text);
}

/* The names are in the heading, and an index line matters only for an unusual mode. */
static bool says_nothing_new(const char *header)
{
    return text_starts_with(header, "--- ") || text_starts_with(header, "+++ ") ||
           (text_starts_with(header, "index ") &&
            (text_ends_with(header, " 100644") || strchr(header + strlen("index "), ' ') == NULL));
}

/* The sign is in the margin, so a long line cannot wrap into what looks like another. */
static void add_change(struct reader *reader, const char *text)
{
    char sign = text[0];
    unsigned long number = sign == '-' ? reader->old_number : reader->new_number;
    struct page_line model = {.hanging = "┆ ", .mode = WRAP_EXACT};
    model.ink = sign == '+' ? INK_GOOD : sign == '-' ? INK_BAD : INK_PLAIN;
    model.margin_ink = sign == ' ' ? INK_DIM : model.ink;
    AUTO_FREE char *margin = number > 0 && number <= MOST_NUMBERED
                                 ? xasprintf("%5lu %c ", number, sign)
                                 : xasprintf(" %c ", sign);
    text_copy(model.margin, sizeof(model.margin), margin);
    page_add(reader->page, &model, text + 1, strlen(text + 1));
    reader->old_number += reader->has_files && sign != '+';
    reader->new_number += reader->has_files && sign != '-';
}

static void read_line(struct reader *reader, const char *text)
{
    if (text_starts_with(text, FILE_START)) {
        start_file(reader, text + strlen(FILE_START));
    } else if (text_starts_with(text, "@@ -")) {
        start_hunk(reader, text);
    } else if (!reader->in_header && text[0] != '\0' && strchr("+- ", text[0]) != NULL) {
        add_change(reader, text);
    } else if (!reader->in_header || !says_nothing_new(text)) {
        add(reader, reader->in_header || text[0] == '\\' ? INK_DIM : INK_WARNING, text);
    }
}

void diff_add(struct page *page, const char *patch)
{
    struct reader reader = {.page = page};
    while (*patch != '\0') {
        size_t length = strcspn(patch, "\n");
        AUTO_FREE char *text = xstrndup(patch, length);
        read_line(&reader, text);
        patch += patch[length] == '\n' ? length + 1 : length;
    }
}

static void add_edit_side(struct page *page, char sign, const char *text, size_t length)
{
    enum ink ink = sign == '+' ? INK_GOOD : INK_BAD;
    struct page_line model = {.margin = "   + ", .margin_ink = ink, .ink = ink, .mode = WRAP_CLIP};
    model.margin[3] = sign;
    size_t count = 0;
    for (const char *end = text + length; text < end; text += strcspn(text, "\n") + 1) {
        if (count++ < MOST_EDIT_LINES) {
            size_t width = strcspn(text, "\n");
            page_add(page, &model, text, width < PAGE_LONGEST_LINE ? width : PAGE_LONGEST_LINE);
        }
    }
    if (count > MOST_EDIT_LINES) {
        AUTO_FREE char *more = xasprintf("and %zu more", count - MOST_EDIT_LINES);
        page_add_text(page,
                      &(struct page_line){.margin = "   ┆ ", .margin_ink = INK_DIM, .ink = INK_DIM},
                      more);
    }
}

static bool starts_line(const char *text, size_t offset)
{
    return offset == 0 || text[offset - 1] == '\n';
}

void diff_add_edit(struct page *page, const char *old_text, const char *new_text)
{
    size_t head = 0;
    for (size_t index = 0; old_text[index] != '\0' && old_text[index] == new_text[index]; index++) {
        head = old_text[index] == '\n' ? index + 1 : head;
    }
    old_text += head;
    new_text += head;
    size_t old_length = strlen(old_text);
    size_t new_length = strlen(new_text);
    size_t tail = 0;
    for (size_t size = 1; size <= old_length && size <= new_length &&
                          old_text[old_length - size] == new_text[new_length - size];
         size++) {
        if (starts_line(old_text, old_length - size) && starts_line(new_text, new_length - size)) {
            tail = size;
        }
    }
    add_edit_side(page, '-', old_text, old_length - tail);
    add_edit_side(page, '+', new_text, new_length - tail);
}
