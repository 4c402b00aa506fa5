#include "common/cli/table.h"

#include "common/base/text.h"
#include "common/cli/activity.h"
#include "common/cli/output.h"
#include "common/cli/width.h"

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

void table_print(const struct table *table)
{
    AUTO_FREE int *widths = xcalloc(table->columns, sizeof(*widths));
    for (size_t index = 0; index < table->cells.count; index++) {
        int width = width_of_text(table->cells.items[index]);
        int *widest = &widths[index % table->columns];
        *widest = width > *widest ? width : *widest;
    }
    activity_hide();
    fputs(output_style(stdout, STYLE_BOLD), stdout);
    int owed = 0;
    for (size_t index = 0; index < table->cells.count; index++) {
        const char *cell = table->cells.items[index];
        if (cell[0] != '\0') {
            printf("%*s%s", owed, "", cell);
            owed = 0;
        }
        owed += widths[index % table->columns] - width_of_text(cell) + 2;
        if ((index + 1) % table->columns == 0) {
            puts(index < table->columns ? output_style(stdout, STYLE_PLAIN) : "");
            owed = 0;
        }
    }
    activity_reveal();
}

void table_finish(struct table *table)
{
    strings_finish(&table->cells);
}
