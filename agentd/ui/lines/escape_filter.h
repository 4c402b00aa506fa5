/*
 * Keeps a command's output from acting outside the screen, such as by setting the clipboard.
 *
 * Terminals disagree about malformed input, so none is left to them. The filter parses the output,
 * holds each character and escape sequence until it is whole, and writes again those that
 * escape_rules.h lists. The terminal is thus never in mid-sequence between two calls. No I/O.
 */
#pragma once

#include "common/base/buffer.h"

enum { ESCAPE_LONGEST = 8 << 20 }; /* A longer sequence, which can only be an image, is dropped. */

enum escape_state {
    ESCAPE_IN_TEXT,
    ESCAPE_IN_SHORT,   /* After ESC. */
    ESCAPE_IN_CONTROL, /* After ESC [. */
    ESCAPE_IN_STRING,  /* After ESC ] and its kin. */
};

/* `{0}` is a filter for a UTF-8 terminal, with no rights. */
struct escape_filter {
    unsigned rights;   /* The terminal_right bits that the policy allows. */
    bool may_be_8_bit; /* The terminal could take a byte of a UTF-8 character for a control. */
    unsigned refused;  /* Gains the rights for want of which something was dropped. */

    enum escape_state state;
    struct buffer sequence;
    char character[4];
    size_t character_length;
};

/* Appends what may be shown. How the output is cut into calls makes no difference. */
void escape_filter_feed(struct escape_filter *filter, const char *bytes, size_t length,
                        struct buffer *out);

/* Drops whatever is unfinished. */
void escape_filter_finish(struct escape_filter *filter);
