#include "common/base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *memory_required(void *pointer)
{
    if (pointer == NULL) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return pointer;
}

void *xmalloc(size_t size)
{
    return xcalloc(1, size);
}

void *xcalloc(size_t count, size_t size)
{
    return memory_required(calloc(count > 0 ? count : 1, size > 0 ? size : 1));
}

void *xreallocarray(void *pointer, size_t count, size_t size)
{
    return memory_required(reallocarray(pointer, count > 0 ? count : 1, size > 0 ? size : 1));
}

char *xstrdup(const char *text)
{
    return memory_required(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return memory_required(strndup(text, length));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    return memory_required(length < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}

void *memory_steal(void *address)
{
    void *pointer = NULL;
    void *const none = NULL;
    memcpy(&pointer, address, sizeof(pointer));
    memcpy(address, &none, sizeof(none));
    return pointer;
}

void memory_free_pointer(void *address)
{
    free(memory_steal(address));
}

void *memory_grow(void *items, size_t count, size_t size)
{
    /* The capacity is implied: it doubles whenever the count reaches a power of two. */
    if ((count & (count - 1)) == 0) {
        items = xreallocarray(items, count > 0 ? 2 * count : 1, size);
    }
    memset((char *)items + count * size, 0, size);
    return items;
}
