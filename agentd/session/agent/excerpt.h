/* The start and the end of output of any length, in bounded memory. No I/O. */
#pragma once

#include "common/base/buffer.h"

#include <stdint.h>

/* Set `limit`, the bytes to keep, and zero the rest. */
struct excerpt {
    size_t limit;
    struct buffer head;
    struct buffer tail;
    uint64_t total;
};

#define AUTO_EXCERPT CLEANUP(excerpt_finish)

void excerpt_add(struct excerpt *excerpt, const char *bytes, size_t length);

/*
 * Appends what was kept as UTF-8 without NUL, with a note where the middle was cut or in place of
 * binary data. The excerpt is then empty again.
 */
void excerpt_take(struct excerpt *excerpt, struct buffer *out);

/* Both steps, for a string. */
void excerpt_of(const char *text, size_t limit, struct buffer *out);

void excerpt_finish(struct excerpt *excerpt);
