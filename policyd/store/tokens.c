#include "policyd/store/tokens.h"

#include "common/base/clock.h"

int store_add_token(struct database *database, const char *sha256, const char *name,
                    const char *role, int64_t expires_ms, struct error *error)
{
    return database_run(database,
                        "INSERT INTO tokens (number, sha256, name, role, created_ms, expires_ms)"
                        " VALUES ((SELECT COALESCE(MAX(number), 0) + 1 FROM tokens),"
                        " $1, $2, $3, $4, NULLIF($5, 0))",
                        SQL_VALUES(SQL_TEXT(sha256), SQL_TEXT(name), SQL_TEXT(role),
                                   SQL_INTEGER(clock_now_ms()), SQL_INTEGER(expires_ms)),
                        error);
}

int store_find_token(struct database *database, const char *sha256, cJSON **token,
                     struct error *error)
{
    return database_row(database, "SELECT * FROM tokens WHERE sha256 = $1",
                        SQL_VALUES(SQL_TEXT(sha256)), token, error);
}

int store_token_by_name(struct database *database, const char *name, cJSON **token,
                        struct error *error)
{
    return database_row(database, "SELECT * FROM tokens WHERE name = $1",
                        SQL_VALUES(SQL_TEXT(name)), token, error);
}

int store_has_lasting_token(struct database *database, const char *role, const char *besides,
                            bool *found, struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database,
                     "SELECT name FROM tokens WHERE role = $1 AND name <> $2"
                     " AND revoked_ms IS NULL AND expires_ms IS NULL LIMIT 1",
                     SQL_VALUES(SQL_TEXT(role), SQL_TEXT(besides)), &row, error) < 0) {
        return -1;
    }
    *found = row != NULL;
    return 0;
}

int store_expiring_tokens(struct database *database, int64_t after_ms, int64_t before_ms,
                          cJSON **tokens, struct error *error)
{
    return database_rows(database,
                         "SELECT name, expires_ms FROM tokens WHERE revoked_ms IS NULL"
                         " AND expires_ms > $1 AND expires_ms < $2 ORDER BY expires_ms LIMIT 5",
                         SQL_VALUES(SQL_INTEGER(after_ms), SQL_INTEGER(before_ms)), tokens, error);
}

int store_revoke_token(struct database *database, const char *name, struct error *error)
{
    return database_run(database, "UPDATE tokens SET revoked_ms = $2 WHERE name = $1",
                        SQL_VALUES(SQL_TEXT(name), SQL_INTEGER(clock_now_ms())), error);
}

int store_list_tokens(struct database *database, int64_t after, int64_t limit, cJSON **tokens,
                      struct error *error)
{
    return database_rows(database,
                         "SELECT number, name, role, created_ms, expires_ms, revoked_ms"
                         " FROM tokens WHERE number > $1 ORDER BY number LIMIT $2",
                         SQL_VALUES(SQL_INTEGER(after), SQL_INTEGER(limit)), tokens, error);
}
