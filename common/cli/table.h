/* Aligned columns on stdout. */
#pragma once

#include "common/base/strings.h"

struct table {
    size_t columns;
    struct strings cells;
};

#define AUTO_TABLE CLEANUP(table_finish)

/* `headings` is NULL-terminated, and fixes the number of columns. */
void table_init(struct table *table, const char *const *headings);

/* Adds the next cell, sanitised; rows fill from left to right. */
void table_add(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);

/* Numbers line up at the right. On a narrow terminal the last column wraps within itself. */
void table_print(const struct table *table);
void table_finish(struct table *table);
