/* Breaking untrusted text into rows that are safe to draw. Nothing here does I/O. */
#pragma once

#include "common/base/buffer.h"

enum wrap_mode {
    WRAP_WORDS, /* Between words. For prose: a space at the edge and emoji selectors are dropped. */
    WRAP_EXACT, /* The same, but nothing is dropped. For what a person approves. */
    WRAP_CLIP,  /* Where the row is full, for a caller that shows one row. It may take nothing. */
};

/*
 * Takes one row from the start of `text`, and returns how many bytes that is. Unless `shown` is
 * NULL it gets the row, in at most `width` columns: tabs are spaces, and anything that a terminal
 * would act on, hide or measure differently is an escape, newlines included.
 */
size_t wrap_row(const char *text, int width, enum wrap_mode mode, struct buffer *shown);

/* How many rows the whole of `text` takes: at least 1. */
int wrap_count(const char *text, int width, enum wrap_mode mode);
