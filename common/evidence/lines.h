/* A descriptor read as lines of at most CHAIN_LINE_LIMIT bytes, without copying each. */
#pragma once

#include "common/base/error.h"

/* Set `fd` and leave the rest zero. */
struct lines {
    int fd;
    char *bytes;
    size_t capacity;
    size_t start;
    size_t end;
};

#define AUTO_LINES CLEANUP(lines_finish)

enum line_kind {
    LINE_NONE, /* The input has ended. */
    LINE_WHOLE,
    LINE_TORN, /* The input ended before a newline. */
    LINE_TOO_LONG,
};

struct line {
    enum line_kind kind;
    const char *text; /* Not terminated, and valid until the next call. */
    size_t length;    /* Without the newline. */
};

/* Nothing follows a line that is not whole. */
int lines_next(struct lines *lines, struct line *line, struct error *error);

void lines_finish(struct lines *lines);
