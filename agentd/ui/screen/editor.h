/* The text that the user is writing, and what they wrote before. */
#pragma once

#include "agentd/ui/screen/screen.h"
#include "common/base/buffer.h"
#include "common/base/strings.h"

/* Set `text.limit`, and zero the rest. */
struct editor {
    struct buffer text;
    size_t cursor; /* In bytes, between characters. */
    struct strings history;
    size_t recalled; /* How far back in the history; 0 for not at all. */
};

/* Inserts at the cursor. False, with nothing inserted, if that would pass the limit. */
bool editor_insert(struct editor *editor, const char *text);

/* Acts on an editing key. False for any other, and for an arrow that has nowhere to go. */
bool editor_press(struct editor *editor, int code);

/* Empties it into the history, and gives the text without the white space around it. */
NEVER_NULL char *editor_take(struct editor *editor);

/* How many rows it needs at this width. */
int editor_rows(const struct editor *editor, int width);

/* Draws the rows around the cursor. `placeholder` shows while it is empty. */
void editor_draw(const struct editor *editor, struct area area, const char *placeholder);

void editor_finish(struct editor *editor);
