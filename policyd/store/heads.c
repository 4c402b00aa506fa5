#include "policyd/store/heads.h"

#include "common/base/clock.h"

int store_add_head(struct database *database, const struct head *head, const char *envelope,
                   int64_t *number, struct error *error)
{
    AUTO_JSON cJSON *added = NULL;
    if (database_row(
            database,
            "INSERT INTO heads (number, device, session, events, head, received_ms, envelope)"
            " VALUES ((SELECT COALESCE(MAX(number), 0) + 1 FROM heads), $1, $2, $3, $4, $5, $6)"
            " ON CONFLICT (session, device, events, head) DO NOTHING RETURNING number",
            SQL_VALUES(SQL_TEXT(head->device), SQL_TEXT(head->session),
                       SQL_INTEGER(head->chain.count), SQL_TEXT(head->chain.head),
                       SQL_INTEGER(clock_now_ms()), SQL_TEXT(envelope)),
            &added, error) < 0) {
        return -1;
    }
    *number = json_integer(added, "number", 0);
    return 0;
}

int store_heads_of_session(struct database *database, const char *device, const char *session,
                           int64_t limit, cJSON **heads, struct error *error)
{
    return database_rows(database,
                         "SELECT number, events, head, envelope FROM heads"
                         " WHERE session = $1 AND device = $2 ORDER BY events, head LIMIT $3",
                         SQL_VALUES(SQL_TEXT(session), SQL_TEXT(device), SQL_INTEGER(limit)), heads,
                         error);
}
