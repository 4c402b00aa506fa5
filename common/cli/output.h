/* What commands print. Results go to stdout, the rest to stderr, and all text is sanitised. */
#pragma once

#include "common/base/json.h"

#include <stdio.h>

/* Names the program in the messages below. cli_main calls it. */
void output_init(const char *program);

/* One line on stdout. The newline is added, and any within the text is escaped. */
void output_line(const char *format, ...) PRINTF_LIKE(1, 2);

/* One line of JSON on stdout. */
void output_json(const cJSON *value);

/* "program: text", "program: warning: text" and "program: error: text" on stderr. */
void output_note(const char *format, ...) PRINTF_LIKE(1, 2);
void output_warning(const char *format, ...) PRINTF_LIKE(1, 2);
void output_error(const char *format, ...) PRINTF_LIKE(1, 2);
void output_warnings(const struct strings *warnings);

enum output_style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
};

/* The escape sequence for a style, or "" unless `stream` is a terminal and NO_COLOR is unset. */
const char *output_style(FILE *stream, enum output_style style);
