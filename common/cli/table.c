#include "common/cli/table.h"

#include "common/base/text.h"
#include "common/cli/output.h"

#include <string.h>
#include <wchar.h>

void table_init(struct table *table, const char *const *headings)
{
    *table = (struct table){0};
    strings_add_vector(&table->cells, headings);
    table->columns = table->cells.count;
}

void table_add(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *safe = text_safe(text);
    strings_add(&table->cells, safe);
}

/* Cells are valid UTF-8, since they were sanitised. */
static int width_of(const char *cell)
{
    int width = 0;
    for (size_t left = strlen(cell); left > 0;) {
        uint32_t character = 0;
        size_t size = text_decode_utf8(cell, left, &character);
        int columns = wcwidth((wchar_t)character);
        width += columns >= 0 ? columns : 1;
        cell += size;
        left -= size;
    }
    return width;
}

void table_print(const struct table *table)
{
    AUTO_FREE int *widths = xcalloc(table->columns, sizeof(*widths));
    for (size_t index = 0; index < table->cells.count; index++) {
        int width = width_of(table->cells.items[index]);
        int *widest = &widths[index % table->columns];
        *widest = width > *widest ? width : *widest;
    }
    fputs(output_style(stdout, STYLE_BOLD), stdout);
    int owed = 0;
    for (size_t index = 0; index < table->cells.count; index++) {
        const char *cell = table->cells.items[index];
        if (cell[0] != '\0') {
            printf("%*s%s", owed, "", cell);
            owed = 0;
        }
        owed += widths[index % table->columns] - width_of(cell) + 2;
        if ((index + 1) % table->columns == 0) {
            puts(index < table->columns ? output_style(stdout, STYLE_PLAIN) : "");
            owed = 0;
        }
    }
}

void table_finish(struct table *table)
{
    strings_finish(&table->cells);
}
