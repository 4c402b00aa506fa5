#include "policyd/store/copy.h"

#include "policyd/store/schema.h"

struct copy {
    struct database *source;
    struct database *target;
    struct strings tables;
    const char *table;
    int64_t rows;
};

static int insert_row(cJSON *taken, void *context, struct error *error)
{
    struct copy *copy = context;
    AUTO_JSON cJSON *row = taken;
    AUTO_FREE struct sql_value *values =
        xcalloc((size_t)cJSON_GetArraySize(row) + 1, sizeof(*values));
    AUTO_BUFFER struct buffer names = {0};
    AUTO_BUFFER struct buffer places = {0};
    size_t count = 0;
    JSON_FOR (column, row) {
        const char *name = column->string;
        values[count++] = cJSON_IsNumber(column) ? SQL_INTEGER(json_integer(row, name, 0))
                                                 : SQL_TEXT(json_string(row, name));
        if (!schema_is_name(name)) {
            return error_set(error, "'%s' is none of our columns", name);
        }
        buffer_printf(&names, "%s%s", count > 1 ? ", " : "", name);
        buffer_printf(&places, "%s$%zu", count > 1 ? ", " : "", count);
    }
    AUTO_FREE char *sql = xasprintf("INSERT INTO %s (%s) VALUES (%s)", copy->table,
                                    buffer_text(&names), buffer_text(&places));
    copy->rows++;
    return database_run(copy->target, sql, values, error);
}

static int copy_table(struct copy *copy, struct error *error)
{
    AUTO_FREE char *any = xasprintf("SELECT 1 FROM %s LIMIT 1", copy->table);
    AUTO_FREE char *all = xasprintf("SELECT * FROM %s", copy->table);
    AUTO_JSON cJSON *existing = NULL;
    if (database_row(copy->target, any, NULL, &existing, error) < 0) {
        return -1;
    }
    if (existing != NULL) {
        return error_set(error, "the new database is already in use: give an empty one");
    }
    if (database_each(copy->source, all, NULL, insert_row, copy, error) < 0) {
        return error_wrap(error, "cannot copy the table %s", copy->table);
    }
    return 0;
}

static int copy_tables(struct copy *copy, struct error *error)
{
    if (database_begin(copy->target, error) < 0) {
        return -1;
    }
    int result = 0;
    for (size_t index = 0; result == 0 && index < copy->tables.count; index++) {
        copy->table = copy->tables.items[index];
        result = copy_table(copy, error);
    }
    return database_end(copy->target, result, error);
}

int store_copy(struct database *source, struct database *target, int64_t *rows, struct error *error)
{
    if (schema_check(source, error) < 0 || schema_migrate(target, error) < 0 ||
        database_begin_reading(source, error) < 0) {
        return -1;
    }
    struct copy copy = {.source = source, .target = target};
    schema_tables(&copy.tables);
    int result = database_end(source, copy_tables(&copy, error), error);
    strings_finish(&copy.tables);
    *rows = copy.rows;
    return result;
}
