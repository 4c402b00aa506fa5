#include "common/base/strings.h"

#include "common/base/buffer.h"

#include <stdlib.h>
#include <string.h>

static void take(struct strings *list, char *text)
{
    /* The array always holds one more element than the count: the closing NULL. */
    if (list->items == NULL) {
        list->items = memory_grow(NULL, 0, sizeof(*list->items));
    }
    list->items = memory_grow(list->items, list->count + 1, sizeof(*list->items));
    list->items[list->count++] = text;
}

void strings_add(struct strings *list, const char *text)
{
    take(list, xstrdup(text));
}

void strings_addf(struct strings *list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    take(list, xvasprintf(format, arguments));
    va_end(arguments);
}

void strings_add_unique(struct strings *list, const char *text)
{
    if (!strings_contain(list, text)) {
        strings_add(list, text);
    }
}

void strings_add_vector(struct strings *list, const char *const *vector)
{
    for (; *vector != NULL; vector++) {
        strings_add(list, *vector);
    }
}

void strings_split(struct strings *list, const char *text, size_t length, char separator)
{
    size_t start = 0;
    for (size_t index = 0; index <= length; index++) {
        if (index == length || text[index] == separator) {
            if (index > start) {
                take(list, xstrndup(text + start, index - start));
            }
            start = index + 1;
        }
    }
}

void strings_set_variable(struct strings *list, const char *assignment)
{
    for (size_t index = 0; index < list->count; index++) {
        if (strncmp(list->items[index], assignment, strcspn(assignment, "=") + 1) == 0) {
            free(list->items[index]);
            list->items[index] = xstrdup(assignment);
            return;
        }
    }
    strings_add(list, assignment);
}

void strings_set_value(struct strings *list, const char *name, const char *value)
{
    AUTO_FREE char *assignment = xasprintf("%s=%s", name, value);
    strings_set_variable(list, assignment);
}

const char *strings_get_variable(const struct strings *list, const char *name)
{
    size_t length = strlen(name);
    for (size_t index = 0; index < list->count; index++) {
        if (strncmp(list->items[index], name, length) == 0 && list->items[index][length] == '=') {
            return list->items[index] + length + 1;
        }
    }
    return NULL;
}

bool strings_contain(const struct strings *list, const char *text)
{
    for (size_t index = 0; index < list->count; index++) {
        if (strcmp(list->items[index], text) == 0) {
            return true;
        }
    }
    return false;
}

static int compare(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void strings_sort(struct strings *list)
{
    if (list->count > 1) {
        qsort(list->items, list->count, sizeof(*list->items), compare);
    }
}

void strings_sort_unique(struct strings *list)
{
    strings_sort(list);
    size_t kept = 0;
    for (size_t index = 0; index < list->count; index++) {
        char *item = STEAL(list->items[index]);
        if (kept > 0 && strcmp(list->items[kept - 1], item) == 0) {
            free(item);
        } else {
            list->items[kept++] = item;
        }
    }
    list->count = kept;
}

bool strings_search(const struct strings *sorted, const char *text)
{
    return sorted->count > 0 &&
           bsearch(&text, sorted->items, sorted->count, sizeof(*sorted->items), compare) != NULL;
}

char *strings_join(const struct strings *list, const char *separator)
{
    struct buffer joined = {0};
    for (size_t index = 0; index < list->count; index++) {
        buffer_printf(&joined, "%s%s", index > 0 ? separator : "", list->items[index]);
    }
    return buffer_steal(&joined);
}

const char *const *strings_vector(const struct strings *list)
{
    static const char *const empty[] = {NULL};
    return list->items != NULL ? (const char *const *)list->items : empty;
}

void strings_finish(struct strings *list)
{
    for (size_t index = 0; index < list->count; index++) {
        free(list->items[index]);
    }
    free(list->items);
    *list = (struct strings){0};
}
