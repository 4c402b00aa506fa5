#include "policyd/store/tokens.h"

#include "common/base/clock.h"

int store_add_token(struct database *database, const char *sha256, const char *name,
                    const char *role, struct error *error)
{
    return database_run(
        database, "INSERT INTO tokens (sha256, name, role, created_ms) VALUES ($1, $2, $3, $4)",
        SQL_VALUES(SQL_TEXT(sha256), SQL_TEXT(name), SQL_TEXT(role), SQL_INTEGER(clock_now_ms())),
        error);
}

int store_find_token(struct database *database, const char *sha256, cJSON **token,
                     struct error *error)
{
    return database_row(database, "SELECT name, role FROM tokens WHERE sha256 = $1",
                        SQL_VALUES(SQL_TEXT(sha256)), token, error);
}
