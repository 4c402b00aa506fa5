#include "policyd/store/fleet_status.h"

#include "policyd/store/devices.h"

#define COUNT_ACTIVE "(SELECT COUNT(*) FROM devices WHERE revoked_ms IS NULL"

int store_progress(struct database *database, int64_t audited_before, cJSON **progress,
                   struct error *error)
{
    return database_row(
        database,
        "SELECT (SELECT value FROM settings WHERE name = 'timestamp') AS timestamp,"
        " (SELECT MAX(revision) FROM devices) AS revision,"
        " (SELECT MAX(number) FROM audit) AS audited,"
        " (SELECT MAX(number) FROM audit WHERE number > $1 AND act NOT LIKE 'device.%'"
        " AND act NOT LIKE 'invite.%' AND act NOT LIKE 'token.%') AS reload",
        SQL_VALUES(SQL_INTEGER(audited_before)), progress, error);
}

int store_totals(struct database *database, int64_t stale_before_ms, cJSON **totals,
                 struct error *error)
{
    /* clang-format off */
    return database_row(
        database,
        "SELECT " COUNT_ACTIVE ") AS devices,"
        " (SELECT COUNT(revoked_ms) FROM devices) AS revoked, "
        COUNT_ACTIVE " AND " DEVICE_IS_BEHIND ") AS behind, "
        COUNT_ACTIVE " AND " DEVICE_LAST_HEARD " < $1) AS stale, "
        COUNT_ACTIVE " AND " DEVICE_IS_TROUBLED ") AS troubled,"
        " (SELECT MAX(number) FROM seals) AS seals",
        SQL_VALUES(SQL_INTEGER(stale_before_ms)), totals, error);
    /* clang-format on */
}

int store_devices_by_release(struct database *database,
                             const int64_t silent_since_ms[STATUS_SILENCES], cJSON **rows,
                             struct error *error)
{
    return database_rows(database,
                         "SELECT COALESCE(release_number, 0) AS enforced, COUNT(*) AS devices,"
                         " COUNT(*) FILTER (WHERE " DEVICE_IS_TROUBLED ") AS troubled,"
                         " COUNT(*) FILTER (WHERE " DEVICE_LAST_HEARD " < $1) AS silent_0,"
                         " COUNT(*) FILTER (WHERE " DEVICE_LAST_HEARD " < $2) AS silent_1,"
                         " COUNT(*) FILTER (WHERE " DEVICE_LAST_HEARD " < $3) AS silent_2"
                         " FROM devices WHERE revoked_ms IS NULL GROUP BY 1 ORDER BY 1 DESC",
                         SQL_VALUES(SQL_INTEGER(silent_since_ms[0]),
                                    SQL_INTEGER(silent_since_ms[1]),
                                    SQL_INTEGER(silent_since_ms[2])),
                         rows, error);
}
