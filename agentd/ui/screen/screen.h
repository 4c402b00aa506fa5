/* The terminal as a grid of cells. There is one, on standard input and output. */
#pragma once

#include "common/base/error.h"

enum ink {
    INK_PLAIN,
    INK_BOLD,
    INK_DIM,
    INK_ACCENT,
    INK_GOOD,
    INK_WARNING,
    INK_BAD,
    /* These have a background, and are never used for the model's text. */
    INK_STATUS,
    INK_STATUS_BOLD,
    INK_STATUS_ALERT,
    INK_BANNER,
    INK_BANNER_HINT,
    INK_SELECTED,
    INK_COUNT,
};

struct area {
    int top;
    int left;
    int height;
    int width;
};

/* Takes the terminal over. It is given back by screen_close, and by any signal that ends us. */
int screen_open(struct error *error);
void screen_close(void);

/* Gives the terminal back, and stops the job as Ctrl-Z does. Returns once it is continued. */
void screen_suspend(void);

/* Takes the terminal again and has it repainted. False if we are in the background. */
bool screen_reclaim(void);

/* Starts a blank frame at the terminal's present size, and gives that. */
struct area screen_begin(void);

/*
 * Draws what fits of `text` before the column `limit`, and returns the column after it. Control
 * characters become visible escapes, so no text can act on the terminal.
 */
int screen_put(int row, int column, int limit, enum ink ink, const char *text);

/* The same, ending in an ellipsis if the text does not fit. */
int screen_put_clipped(int row, int column, int limit, enum ink ink, const char *text);

/* Draws `text` so that it ends at `limit`, if it can start at `column` or later. Says if it did. */
bool screen_put_right(int row, int column, int limit, enum ink ink, const char *text);

/* Repeats one character from `column` up to `limit`. */
void screen_fill(int row, int column, int limit, enum ink ink, const char *character);

/* Shows the cursor here in this frame. Otherwise it is hidden. */
void screen_place_cursor(int row, int column);

void screen_show(void);

/* The next byte or ncurses key code, or -1 if there is none now. */
int screen_read(void);
