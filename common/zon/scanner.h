/* A cursor over ZON text that knows its line and column. Private to this directory. */
#pragma once

#include "common/zon/zon.h"

struct zon_scanner {
    const char *at; /* The text ends in a NUL, and holds no other. */
    struct zon_place place;
};

void zon_advance(struct zon_scanner *scanner, size_t bytes);

/* Moves past white space and comments. */
void zon_skip_blank(struct zon_scanner *scanner);

/* The length of the run of ASCII letters, digits and underscores that starts `text`. */
size_t zon_word_length(const char *text);

/* The value of a hexadecimal digit, or 16 for any other byte. */
unsigned zon_digit_value(char byte);

/* Fails with "expected WANTED, found ...", naming whatever is at the cursor. */
int zon_unexpected(const struct zon_scanner *scanner, const char *wanted, struct error *error);
