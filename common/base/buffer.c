#include "common/base/buffer.h"

#include <stdlib.h>
#include <string.h>

static void release(struct buffer *buffer)
{
    if (buffer->data != NULL) {
        explicit_bzero(buffer->data, buffer->length);
        free(buffer->data);
    }
}

/* Moves rather than reallocates, so that no copy of a secret stays behind in freed memory. */
static void reserve(struct buffer *buffer, size_t needed)
{
    if (buffer->data != NULL && needed <= buffer->capacity) {
        return;
    }
    size_t capacity = buffer->capacity > 32 ? 2 * buffer->capacity : 64;
    if (capacity < needed) {
        capacity = needed;
    }
    char *data = xreallocarray(NULL, capacity, 1);
    if (buffer->data != NULL) {
        memcpy(data, buffer->data, buffer->length);
    }
    release(buffer);
    buffer->data = data;
    buffer->capacity = capacity;
}

bool buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
    size_t limit = buffer->limit > 0 ? buffer->limit : (size_t)-1 / 4;
    if (buffer->length > limit || length > limit - buffer->length) {
        buffer->overflowed = true;
        return false;
    }
    reserve(buffer, buffer->length + length + 1);
    if (length > 0) {
        memcpy(buffer->data + buffer->length, bytes, length);
    }
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
    return true;
}

bool buffer_append_text(struct buffer *buffer, const char *text)
{
    return buffer_append(buffer, text, strlen(text));
}

bool buffer_append_byte(struct buffer *buffer, char byte)
{
    return buffer_append(buffer, &byte, 1);
}

bool buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    size_t length = strlen(text);
    bool appended = buffer_append(buffer, text, length);
    explicit_bzero(text, length);
    return appended;
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data != NULL ? buffer->data : "";
}

char *buffer_steal(struct buffer *buffer)
{
    char *text = buffer->data != NULL ? buffer->data : xstrdup("");
    *buffer = (struct buffer){.limit = buffer->limit};
    return text;
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
    if (length < buffer->length) {
        explicit_bzero(buffer->data + length, buffer->length - length);
        buffer->length = length;
    }
}

void buffer_consume(struct buffer *buffer, size_t length)
{
    size_t rest = length < buffer->length ? buffer->length - length : 0;
    if (rest > 0) {
        memmove(buffer->data, buffer->data + length, rest);
    }
    buffer_truncate(buffer, rest);
}

void buffer_finish(struct buffer *buffer)
{
    release(buffer);
    *buffer = (struct buffer){.limit = buffer->limit};
}
