#include "common/evidence/lines.h"

#include "common/evidence/chain.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Small enough that what was just read is still in the processor's cache when it is hashed. */
enum { FIRST_CAPACITY = 64 << 10 };

/* Moves the unfinished line to the front, and grows if it fills the space. */
static void make_room(struct lines *lines)
{
    size_t held = lines->end - lines->start;
    if (held == lines->capacity) {
        lines->capacity = held > 0 ? 2 * held : FIRST_CAPACITY;
        lines->bytes = xreallocarray(lines->bytes, lines->capacity, 1);
    } else if (lines->start > 0) {
        memmove(lines->bytes, lines->bytes + lines->start, held);
    }
    lines->start = 0;
    lines->end = held;
}

int lines_next(struct lines *lines, struct line *line, struct error *error)
{
    for (size_t searched = 0;;) {
        size_t held = lines->end - lines->start;
        const char *text = held > 0 ? lines->bytes + lines->start : "";
        const char *newline =
            held > searched ? memchr(text + searched, '\n', held - searched) : NULL;
        if (newline != NULL) {
            *line = (struct line){LINE_WHOLE, text, (size_t)(newline - text)};
            lines->start += line->length + 1;
            return 0;
        }
        if (held >= CHAIN_LINE_LIMIT) {
            *line = (struct line){LINE_TOO_LONG, text, held};
            return 0;
        }
        searched = held;
        make_room(lines);
        ssize_t count =
            TEMP_FAILURE_RETRY(read(lines->fd, lines->bytes + held, lines->capacity - held));
        if (count < 0) {
            return error_errno(error, "cannot read the log");
        }
        if (count == 0) {
            *line = (struct line){held > 0 ? LINE_TORN : LINE_NONE, lines->bytes, held};
            return 0;
        }
        lines->end += (size_t)count;
    }
}

void lines_finish(struct lines *lines)
{
    free(STEAL(lines->bytes));
}
