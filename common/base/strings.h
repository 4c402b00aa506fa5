/* A list that owns its strings. */
#pragma once

#include "common/base/memory.h"

#include <stdbool.h>

/* `{0}` is an empty list. */
struct strings {
    char **items;
    size_t count;
};

#define AUTO_STRINGS CLEANUP(strings_finish)

void strings_add(struct strings *list, const char *text);
void strings_addf(struct strings *list, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds `text` unless the list already holds it. */
void strings_add_unique(struct strings *list, const char *text);

/* Adds every string of a NULL-terminated vector. */
void strings_add_vector(struct strings *list, const char *const *vector);

/* Adds the non-empty pieces of `text` between separators, which may be NUL bytes. */
void strings_split(struct strings *list, const char *text, size_t length, char separator);

/* In a list of NAME=VALUE, adds one, or replaces the one of that name. */
void strings_set_variable(struct strings *list, const char *assignment);
void strings_set_value(struct strings *list, const char *name, const char *value);

/* The value of a variable in such a list, or NULL. */
const char *strings_get_variable(const struct strings *list, const char *name);

bool strings_contain(const struct strings *list, const char *text);

/* Sorts bytewise. strings_search needs a list sorted this way. */
void strings_sort(struct strings *list);
void strings_sort_unique(struct strings *list); /* And drops repeats. */
bool strings_search(const struct strings *sorted, const char *text);

NEVER_NULL char *strings_join(const struct strings *list, const char *separator);

/* The list as a NULL-terminated vector, valid until the list changes. */
NEVER_NULL const char *const *strings_vector(const struct strings *list);

void strings_finish(struct strings *list);
