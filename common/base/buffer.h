/* A growing run of bytes, optionally capped, always NUL-terminated, and wiped when released. */
#pragma once

#include "common/base/memory.h"

#include <stdbool.h>

/* `{0}` is an empty buffer with no cap. Set `limit` on any buffer that input can grow. */
struct buffer {
    char *data; /* NULL until the first append; see buffer_text. */
    size_t length;
    size_t capacity;
    size_t limit;
    bool overflowed; /* Stays set once an append was refused. */
};

#define AUTO_BUFFER CLEANUP(buffer_finish)

/* Each appends everything, or nothing and returns false if that would pass the limit. */
bool buffer_append(struct buffer *buffer, const void *bytes, size_t length);
bool buffer_append_text(struct buffer *buffer, const char *text);
bool buffer_append_byte(struct buffer *buffer, char byte);
bool buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* The contents as a string, "" when empty. Valid until the buffer changes. */
NEVER_NULL const char *buffer_text(const struct buffer *buffer);

/* Hands the contents over as a heap string and leaves the buffer empty. */
NEVER_NULL char *buffer_steal(struct buffer *buffer);

/* Keeps at most the first `length` bytes. */
void buffer_truncate(struct buffer *buffer, size_t length);

/* Drops at most `length` bytes from the front. */
void buffer_consume(struct buffer *buffer, size_t length);

/* Wipes and frees the contents. The buffer keeps its limit and can be used again. */
void buffer_finish(struct buffer *buffer);
