/* How much of a terminal some text takes. The text must have been through text_append_safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* In columns: 0, 1 or 2. A character that the locale does not know counts as 1. */
int width_of_character(uint32_t character);
int width_of_text(const char *text);

/* How many bytes from the start of `text` fit in `columns`. It never splits a character. */
size_t width_fit(const char *text, int columns);

/* Prints `text` from `column` on stdout, breaking it between words so that each row starts there.
 * It breaks nothing unless stdout is a terminal with room for a few words. */
void width_print_hanging(const char *text, int column);

/* The columns of the terminal at `fd`, or 0 if it is none or has no size. */
int width_of_terminal(int fd);
