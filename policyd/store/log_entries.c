#include "policyd/store/log_entries.h"

#define LAST_LOGGED(kind) \
    "(SELECT COALESCE(MAX(reference), 0) FROM log_entries WHERE kind = '" kind "')"

/* A root has no time of its own in the store, so it gets that of its entry. */
static const char *const unlogged[ENTRY_KIND_COUNT] = {
    [ENTRY_ROOT] = "SELECT version AS reference, content FROM roots"
                   " WHERE version > " LAST_LOGGED("root") " ORDER BY version LIMIT $1",
    [ENTRY_RELEASE] = "SELECT number AS reference, published_ms AS time_ms, content FROM releases"
                      " WHERE number > " LAST_LOGGED("release") " ORDER BY number LIMIT $1",
    [ENTRY_ENROLMENT] =
        "SELECT devices.number AS reference, enrolled_ms AS time_ms, enrolment AS content,"
        " devices.id AS device, invites.sha256 AS invite"
        " FROM devices LEFT JOIN invites ON invites.id = devices.invite"
        " WHERE devices.number > " LAST_LOGGED("enrolment") " ORDER BY devices.number LIMIT $1",
    [ENTRY_SEAL] =
        "SELECT seals.number AS reference, received_ms AS time_ms, device, session,"
        " seals.sha256 AS sha256, seals.release_number AS release_number, invites.sha256 AS invite"
        " FROM seals LEFT JOIN devices ON devices.id = seals.device"
        " LEFT JOIN invites ON invites.id = devices.invite"
        " WHERE seals.number > " LAST_LOGGED("seal") " ORDER BY seals.number LIMIT $1",
    [ENTRY_REVOCATION] =
        "SELECT number AS reference, revoked_ms AS time_ms, id AS device FROM devices"
        " WHERE revision > 0 AND revoked_ms IS NOT NULL AND NOT EXISTS (SELECT 1 FROM log_entries"
        " WHERE kind = 'revocation' AND reference = devices.number) ORDER BY revision LIMIT $1",
};

int store_log_size(struct database *database, int64_t *size, struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database, "SELECT MAX(position) AS last FROM log_entries", NULL, &row, error) <
        0) {
        return -1;
    }
    *size = json_integer(row, "last", -1) + 1;
    return 0;
}

int store_unlogged(struct database *database, enum entry_kind kind, int64_t limit, cJSON **rows,
                   struct error *error)
{
    return database_rows(database, unlogged[kind], SQL_VALUES(SQL_INTEGER(limit)), rows, error);
}

int store_add_entry(struct database *database, const struct stored_entry *entry,
                    struct error *error)
{
    return database_run(database,
                        "INSERT INTO log_entries (position, kind, reference, content, hashes)"
                        " VALUES ($1, $2, $3, $4, $5)",
                        SQL_VALUES(SQL_INTEGER(entry->index),
                                   SQL_TEXT(entry_kind_name(entry->kind)),
                                   SQL_INTEGER(entry->reference), SQL_TEXT(entry->content),
                                   SQL_TEXT(entry->hashes)),
                        error);
}

int store_entry_at(struct database *database, int64_t index, cJSON **entry, struct error *error)
{
    return database_row(database,
                        "SELECT position, content, hashes FROM log_entries WHERE position = $1",
                        SQL_VALUES(SQL_INTEGER(index)), entry, error);
}

int store_entry_of(struct database *database, enum entry_kind kind, int64_t reference,
                   cJSON **entry, struct error *error)
{
    return database_row(
        database,
        "SELECT position, content, hashes FROM log_entries WHERE kind = $1 AND reference = $2",
        SQL_VALUES(SQL_TEXT(entry_kind_name(kind)), SQL_INTEGER(reference)), entry, error);
}

int store_entry_with_record(struct database *database, int64_t index, cJSON **entry,
                            struct error *error)
{
    return database_row(
        database,
        "SELECT content AS entry, CASE kind"
        " WHEN 'seal' THEN (SELECT envelope FROM seals WHERE number = reference)"
        " WHEN 'enrolment' THEN (SELECT enrolment FROM devices WHERE number = reference)"
        " WHEN 'release' THEN (SELECT content FROM releases WHERE number = reference)"
        " WHEN 'root' THEN (SELECT content FROM roots WHERE version = reference)"
        " END AS record FROM log_entries WHERE position = $1",
        SQL_VALUES(SQL_INTEGER(index)), entry, error);
}

int store_device_reference(struct database *database, const char *device, int64_t *reference,
                           struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database, "SELECT number FROM devices WHERE id = $1",
                     SQL_VALUES(SQL_TEXT(device)), &row, error) < 0) {
        return -1;
    }
    *reference = json_integer(row, "number", 0);
    return 0;
}
