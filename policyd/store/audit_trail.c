#include "policyd/store/audit_trail.h"

#include "common/base/clock.h"

int store_audit(struct database *database, const char *actor, const char *act, const char *subject,
                const char *detail, struct error *error)
{
    if (database_notify(database, error) < 0) {
        return -1;
    }
    return database_run(database,
                        "INSERT INTO audit (number, time_ms, actor, act, subject, detail) VALUES"
                        " ((SELECT COALESCE(MAX(number), 0) + 1 FROM audit), $1, $2, $3, $4, $5)",
                        SQL_VALUES(SQL_INTEGER(clock_now_ms()), SQL_TEXT(actor), SQL_TEXT(act),
                                   SQL_TEXT(subject), SQL_TEXT(detail)),
                        error);
}

int store_list_audit(struct database *database, int64_t after, int64_t limit, cJSON **rows,
                     struct error *error)
{
    return database_rows(database, "SELECT * FROM audit WHERE number > $1 ORDER BY number LIMIT $2",
                         SQL_VALUES(SQL_INTEGER(after), SQL_INTEGER(limit)), rows, error);
}
