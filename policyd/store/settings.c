#include "policyd/store/settings.h"

int store_get_setting(struct database *database, const char *name, char **value,
                      struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database, "SELECT value FROM settings WHERE name = $1",
                     SQL_VALUES(SQL_TEXT(name)), &row, error) < 0) {
        return -1;
    }
    *value = row != NULL ? xstrdup(json_string_or(row, "value", "")) : NULL;
    return 0;
}

int store_set_setting(struct database *database, const char *name, const char *value,
                      struct error *error)
{
    if (database_notify(database, error) < 0) {
        return -1;
    }
    return database_run(database,
                        "INSERT INTO settings (name, value) VALUES ($1, $2)"
                        " ON CONFLICT (name) DO UPDATE SET value = excluded.value",
                        SQL_VALUES(SQL_TEXT(name), SQL_TEXT(value)), error);
}
