#include "common/cli/table.h"

#include "common/base/text.h"
#include "common/cli/activity.h"
#include "common/cli/output.h"
#include "common/cli/width.h"

#include <string.h>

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

struct column {
    int width;
    bool has_numbers;
    bool has_words;
};

/* A count, or an amount with its currency. An id that happens to be all digits is too long. */
static bool is_number(const char *cell)
{
    enum { MOST_DIGITS = 13 };
    size_t digits = strspn(cell, "0123456789.,");
    const char *unit = cell + digits;
    bool is_version = strchr(cell, '.') != strrchr(cell, '.');
    return digits > 0 && digits <= MOST_DIGITS && !is_version &&
           (unit[0] == '\0' || (unit[0] == ' ' && strlen(unit) == 4 &&
                                strspn(unit + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 3));
}

static struct column *measure(const struct table *table)
{
    struct column *columns = xcalloc(table->columns, sizeof(*columns));
    for (size_t index = 0; index < table->cells.count; index++) {
        const char *cell = table->cells.items[index];
        struct column *column = &columns[index % table->columns];
        int width = width_of_text(cell);
        column->width = width > column->width ? width : column->width;
        if (index >= table->columns && cell[0] != '\0' && !text_equal(cell, "-")) {
            *(is_number(cell) ? &column->has_numbers : &column->has_words) = true;
        }
    }
    return columns;
}

static void print_row(const struct table *table, const struct column *columns, size_t first)
{
    int written = 0;
    int start = 0;
    for (size_t index = 0; index < table->columns && first + index < table->cells.count; index++) {
        const char *cell = table->cells.items[first + index];
        const struct column *column = &columns[index];
        bool is_right = index > 0 && column->has_numbers && !column->has_words;
        int place = is_right ? start + column->width - width_of_text(cell) : start;
        if (cell[0] != '\0') {
            printf("%*s", place - written, "");
            written = place + width_of_text(cell);
        }
        if (index == table->columns - 1) {
            width_print_hanging(cell, place);
        } else {
            fputs(cell, stdout);
        }
        start += column->width + 2;
    }
}

void table_print(const struct table *table)
{
    AUTO_FREE struct column *columns = measure(table);
    activity_hide();
    fputs(output_style(stdout, STYLE_BOLD), stdout);
    for (size_t first = 0; first < table->cells.count; first += table->columns) {
        print_row(table, columns, first);
        puts(first == 0 ? output_style(stdout, STYLE_PLAIN) : "");
    }
    activity_reveal();
}

void table_finish(struct table *table)
{
    strings_finish(&table->cells);
}
