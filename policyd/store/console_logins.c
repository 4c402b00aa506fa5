#include "policyd/store/console_logins.h"

#include "common/base/clock.h"
#include "common/crypto/digest.h"

#include <string.h>

int store_add_login(struct database *database, const char *kind, const char *secret,
                    const char *token_name, int64_t expires_ms, struct error *error)
{
    char digest[SHA256_HEX_SIZE];
    sha256_hex(secret, strlen(secret), digest);
    if (database_run(database,
                     "DELETE FROM passes WHERE expires_ms <= $1 OR (token = $2 AND kind = $3"
                     " AND sha256 NOT IN (SELECT sha256 FROM passes WHERE token = $2 AND kind = $3"
                     " ORDER BY expires_ms DESC LIMIT $4))",
                     SQL_VALUES(SQL_INTEGER(clock_now_ms()), SQL_TEXT(token_name), SQL_TEXT(kind),
                                SQL_INTEGER(MAX_LOGINS - 1)),
                     error) < 0) {
        return -1;
    }
    return database_run(
        database, "INSERT INTO passes (sha256, kind, token, expires_ms) VALUES ($1, $2, $3, $4)",
        SQL_VALUES(SQL_TEXT(digest), SQL_TEXT(kind), SQL_TEXT(token_name), SQL_INTEGER(expires_ms)),
        error);
}

int store_token_of_login(struct database *database, const char *kind, const char *secret,
                         cJSON **token, struct error *error)
{
    char digest[SHA256_HEX_SIZE];
    sha256_hex(secret, strlen(secret), digest);
    return database_row(database,
                        "SELECT tokens.* FROM passes JOIN tokens ON tokens.name = passes.token"
                        " WHERE passes.sha256 = $1 AND kind = $2 AND passes.expires_ms > $3",
                        SQL_VALUES(SQL_TEXT(digest), SQL_TEXT(kind), SQL_INTEGER(clock_now_ms())),
                        token, error);
}

int store_remove_login(struct database *database, const char *secret, struct error *error)
{
    char digest[SHA256_HEX_SIZE];
    sha256_hex(secret, strlen(secret), digest);
    return database_run(database, "DELETE FROM passes WHERE sha256 = $1",
                        SQL_VALUES(SQL_TEXT(digest)), error);
}
