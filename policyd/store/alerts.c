#include "policyd/store/alerts.h"

#include "common/base/clock.h"

int store_raise_alert(struct database *database, const struct alert *alert, struct error *error)
{
    return database_run(
        database,
        "INSERT INTO alerts (number, kind, device, subject, session, detail, seal, other_seal,"
        " head, other_head, time_ms) VALUES ((SELECT COALESCE(MAX(number), 0) + 1 FROM alerts),"
        " $1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (device, kind, subject) DO NOTHING",
        SQL_VALUES(SQL_TEXT(alert->kind), SQL_TEXT(alert->device), SQL_TEXT(alert->subject),
                   SQL_TEXT(alert->session), SQL_TEXT(alert->detail), SQL_INTEGER(alert->seals[0]),
                   SQL_INTEGER(alert->seals[1]), SQL_INTEGER(alert->heads[0]),
                   SQL_INTEGER(alert->heads[1]), SQL_INTEGER(clock_now_ms())),
        error);
}

int store_renew_alert(struct database *database, const struct alert *alert, struct error *error)
{
    return database_run(database,
                        "UPDATE alerts SET detail = $4, head = $5, time_ms = $6 WHERE device = $1"
                        " AND kind = $2 AND subject = $3 AND closed_ms IS NULL",
                        SQL_VALUES(SQL_TEXT(alert->device), SQL_TEXT(alert->kind),
                                   SQL_TEXT(alert->subject), SQL_TEXT(alert->detail),
                                   SQL_INTEGER(alert->heads[0]), SQL_INTEGER(clock_now_ms())),
                        error);
}

int store_close_alert(struct database *database, int64_t number, struct error *error)
{
    return database_run(database, "UPDATE alerts SET closed_ms = $2 WHERE number = $1",
                        SQL_VALUES(SQL_INTEGER(number), SQL_INTEGER(clock_now_ms())), error);
}

int store_has_open_alert(struct database *database, const char *device, const char *kind,
                         bool *open, struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database,
                     "SELECT number FROM alerts"
                     " WHERE device = $1 AND kind = $2 AND closed_ms IS NULL LIMIT 1",
                     SQL_VALUES(SQL_TEXT(device), SQL_TEXT(kind)), &row, error) < 0) {
        return -1;
    }
    *open = row != NULL;
    return 0;
}

int store_list_alerts(struct database *database, const struct alert_filter *filter, int64_t after,
                      int64_t limit, cJSON **alerts, struct error *error)
{
    return database_rows(
        database,
        "SELECT alerts.number AS number, kind, alerts.device AS device, owner, hostname,"
        " alerts.session AS session, detail, time_ms, own.sha256 AS seal,"
        " other.sha256 AS other_seal, own.sequence AS sequence, (SELECT MAX(sequence) FROM seals"
        " WHERE device = own.device AND sequence < own.sequence) AS before_it"
        " FROM alerts LEFT JOIN devices ON devices.id = alerts.device"
        " LEFT JOIN seals own ON own.number = alerts.seal"
        " LEFT JOIN seals other ON other.number = alerts.other_seal"
        " WHERE closed_ms IS NULL AND alerts.number > $1 AND kind = COALESCE($3, kind)"
        " AND alerts.device = COALESCE($4, alerts.device)"
        " AND (kind <> '" ALERT_UNSEALED "' OR time_ms <= $5) ORDER BY alerts.number LIMIT $2",
        SQL_VALUES(SQL_INTEGER(after), SQL_INTEGER(limit), SQL_TEXT(filter->kind),
                   SQL_TEXT(filter->device), SQL_INTEGER(filter->quiet_since_ms)),
        alerts, error);
}

int store_count_alerts(struct database *database, int64_t quiet_since_ms, cJSON **counts,
                       struct error *error)
{
    return database_rows(database,
                         "SELECT CASE WHEN kind = '" ALERT_UNSEALED "' AND time_ms > $1"
                         " THEN '" ALERT_RUNNING
                         "' ELSE kind END AS kind, COUNT(*) AS count FROM alerts"
                         " WHERE closed_ms IS NULL GROUP BY 1 ORDER BY 1",
                         SQL_VALUES(SQL_INTEGER(quiet_since_ms)), counts, error);
}

int store_find_alert(struct database *database, int64_t number, cJSON **alert, struct error *error)
{
    return database_row(
        database,
        "SELECT kind, closed_ms,"
        " (SELECT envelope FROM heads WHERE heads.number = alerts.head) AS head,"
        " (SELECT envelope FROM heads WHERE heads.number = other_head) AS other_head,"
        " (SELECT envelope FROM seals WHERE seals.number = seal) AS seal,"
        " (SELECT envelope FROM seals WHERE seals.number = other_seal) AS other_seal"
        " FROM alerts WHERE number = $1",
        SQL_VALUES(SQL_INTEGER(number)), alert, error);
}
