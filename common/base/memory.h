/* Allocation that aborts when memory runs out, and scope-bound ownership. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))
#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))
#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Calls `function(&variable)` when the variable leaves its scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(memory_free_pointer)

/* Moves a pointer out of a variable and leaves NULL, so that its cleanup does nothing. */
#define STEAL(pointer) ((__typeof__(pointer))memory_steal(&(pointer)))

/* Grows the heap array `items` of `count` elements by one, zeroed, and yields its address. */
#define ARRAY_PUSH(items, count) \
    ((items) = memory_grow((items), (count), sizeof(*(items))), &(items)[(count)++])

/* These behave as their libc namesakes, except that new memory from xmalloc is zeroed. */
NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *pointer, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
NEVER_NULL char *xvasprintf(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/* Returns `pointer`, or aborts if it is NULL. For libraries that allocate. */
NEVER_NULL void *memory_required(void *pointer);

/* The workings of the macros above. An array must only ever be grown by memory_grow. */
void memory_free_pointer(void *address);
void *memory_steal(void *address);
NEVER_NULL void *memory_grow(void *items, size_t count, size_t size);
