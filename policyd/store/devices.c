#include "policyd/store/devices.h"

#include "common/base/clock.h"
#include "policyd/store/like_pattern.h"

#include <string.h>

/* Revisions follow the clock, so that they still rise in a database that lost its last writes. */
#define NEXT_REVISION \
    "(SELECT CASE WHEN MAX(revision) >= $2 THEN MAX(revision) + 1 ELSE $2 END FROM devices)"

#define STANDING "id, public_key, invite, group_names, revoked_ms, revision"

int store_add_device(struct database *database, const struct enrolment *enrolment,
                     const cJSON *chain, struct error *error)
{
    const struct invite *invite = &enrolment->invite;
    char invite_id[ENROLMENT_ID_SIZE];
    enrolment_id(&invite->key, invite_id);
    AUTO_FREE char *key = public_key_to_pem(&enrolment->key);
    AUTO_FREE char *text = json_print(chain);
    AUTO_FREE char *groups = strings_join(&invite->groups, ",");
    return database_run(
        database,
        "INSERT INTO devices (number, id, public_key, invite, enrolment, owner, hostname, managed,"
        " group_names, enrolled_ms) VALUES ((SELECT COALESCE(MAX(number), 0) + 1 FROM devices),"
        " $1, $2, $3, $4, $5, $6, $7, $8, $9)",
        SQL_VALUES(SQL_TEXT(enrolment->device), SQL_TEXT(key), SQL_TEXT(invite_id), SQL_TEXT(text),
                   SQL_TEXT(invite->owner), SQL_TEXT(enrolment->hostname),
                   SQL_INTEGER(invite->managed), SQL_TEXT(groups), SQL_INTEGER(clock_now_ms())),
        error);
}

int store_find_device(struct database *database, const char *id, cJSON **device,
                      struct error *error)
{
    return database_row(database, "SELECT " STANDING " FROM devices WHERE id = $1",
                        SQL_VALUES(SQL_TEXT(id)), device, error);
}

int store_device_chain(struct database *database, const char *id, cJSON **chain,
                       struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database, "SELECT enrolment FROM devices WHERE id = $1",
                     SQL_VALUES(SQL_TEXT(id)), &row, error) < 0) {
        return -1;
    }
    const char *text = json_string_or(row, "enrolment", "");
    if (json_parse(text, strlen(text), chain, error) < 0) {
        return error_wrap(error, "the stored enrolment of device %s", id);
    }
    return 0;
}

int store_list_chains(struct database *database, int64_t after, int64_t limit, cJSON **devices,
                      struct error *error)
{
    return database_rows(database,
                         "SELECT number, id, enrolment, revoked_ms FROM devices WHERE number > $1"
                         " ORDER BY number LIMIT $2",
                         SQL_VALUES(SQL_INTEGER(after), SQL_INTEGER(limit)), devices, error);
}

void store_device_groups(const cJSON *device, struct strings *groups)
{
    const char *names = json_string_or(device, "group_names", "");
    strings_split(groups, names, strlen(names), ',');
}

int store_note_contact(struct database *database, const char *id,
                       const struct device_report *report, struct error *error)
{
    return database_run_lazily(
        database,
        "UPDATE devices SET last_seen_ms = $2, release_number = $3, agent = $4, problem = $5,"
        " doctor = $6, reads = NULLIF($7, 0) WHERE id = $1",
        SQL_VALUES(SQL_TEXT(id), SQL_INTEGER(clock_now_ms()), SQL_INTEGER(report->release),
                   SQL_TEXT(report->version), SQL_TEXT(report->problem), SQL_TEXT(report->doctor),
                   SQL_INTEGER(report->reads)),
        error);
}

int store_revoke_device(struct database *database, const char *id, struct error *error)
{
    return database_run(
        database, "UPDATE devices SET revoked_ms = $2, revision = " NEXT_REVISION " WHERE id = $1",
        SQL_VALUES(SQL_TEXT(id), SQL_INTEGER(clock_now_ms())), error);
}

int store_move_device(struct database *database, const char *id, const char *groups,
                      const cJSON *document, struct error *error)
{
    AUTO_FREE char *text = json_print(document);
    int64_t now_ms = clock_now_ms();
    if (database_run(database,
                     "INSERT INTO moves (number, device, moved_ms, document) VALUES"
                     " ((SELECT COALESCE(MAX(number), 0) + 1 FROM moves), $1, $2, $3)",
                     SQL_VALUES(SQL_TEXT(id), SQL_INTEGER(now_ms), SQL_TEXT(text)), error) < 0) {
        return -1;
    }
    return database_run(
        database, "UPDATE devices SET group_names = $3, revision = " NEXT_REVISION " WHERE id = $1",
        SQL_VALUES(SQL_TEXT(id), SQL_INTEGER(now_ms), SQL_TEXT(groups)), error);
}

int store_moves_before_seal(struct database *database, int64_t seal, int64_t limit, cJSON **moves,
                            struct error *error)
{
    return database_rows(database,
                         "SELECT document FROM moves JOIN seals ON seals.device = moves.device"
                         " WHERE seals.number = $1 AND moved_ms <= received_ms"
                         " ORDER BY moves.number DESC LIMIT $2",
                         SQL_VALUES(SQL_INTEGER(seal), SQL_INTEGER(limit)), moves, error);
}

int store_revised_devices(struct database *database, int64_t revision, cJSON **devices,
                          struct error *error)
{
    return database_rows(database, "SELECT " STANDING " FROM devices WHERE revision > $1",
                         SQL_VALUES(SQL_INTEGER(revision)), devices, error);
}

/* `group` gives a name between commas. */
#define IS_IN(group) \
    "REPLACE(',' || group_names || ',', " group ", '') <> ',' || group_names || ','"

/* As tuf_falls_to_default, under the latest release. */
#define ANY_CEILING                                                  \
    "EXISTS (SELECT 1 FROM ceilings WHERE ceilings.release_number =" \
    " (SELECT MAX(releases.number) FROM releases) AND "
#define ITS_GROUP "REPLACE(REPLACE(name, 'groups/', ','), '.zon', ',')"
#define FALLS_TO_DEFAULT                                            \
    ANY_CEILING "name = 'groups/default.zon') AND NOT " ANY_CEILING \
                "name <> 'org.zon' AND " IS_IN(ITS_GROUP) ")"

int store_list_devices(struct database *database, const struct device_filter *filter, int64_t after,
                       int64_t limit, cJSON **devices, struct error *error)
{
    AUTO_FREE char *group = xasprintf(",%s,", filter->group != NULL ? filter->group : "");
    AUTO_FREE char *part = like_anywhere(filter->search);
    return database_rows(
        database,
        "SELECT number, id, invite, owner, hostname, managed, group_names, enrolled_ms,"
        " last_seen_ms, release_number, agent, problem, doctor, reads, revoked_ms FROM devices"
        " WHERE number > $1"
        " AND ($3 = 0 OR (revoked_ms IS NULL AND " DEVICE_LAST_HEARD " < $3))"
        " AND ($4 = 0 OR (revoked_ms IS NULL AND " DEVICE_IS_BEHIND "))"
        " AND ($5 = ',,' OR " IS_IN(
            "$5") " OR ($5 = ',default,' AND " FALLS_TO_DEFAULT "))"
                  " AND ($6 = '' OR owner = $6)"
                  " AND ($7 = 0 OR (revoked_ms IS NULL AND " DEVICE_IS_TROUBLED "))"
                  " AND ($8 = -1 OR (revoked_ms IS NULL AND COALESCE(release_number, 0) = $8))"
                  " AND ($9 = 0 OR revoked_ms IS NOT NULL) AND ($12 = 0 OR (revoked_ms IS NULL"
                  " AND last_seen_ms IS NOT NULL AND COALESCE(reads, 0) < $12))"
                  " AND ($10 = '' OR SUBSTR(id, 1, LENGTH($10)) = $10 OR LOWER(owner) LIKE "
                  "$11" LIKE_ESCAPE " OR LOWER(hostname) LIKE $11" LIKE_ESCAPE
                  ") ORDER BY number LIMIT $2",
        SQL_VALUES(
            SQL_INTEGER(after), SQL_INTEGER(limit), SQL_INTEGER(filter->unseen_since_ms),
            SQL_INTEGER(filter->behind), SQL_TEXT(group),
            SQL_TEXT(filter->owner != NULL ? filter->owner : ""), SQL_INTEGER(filter->troubled),
            SQL_INTEGER(filter->release != NULL ? *filter->release : -1),
            SQL_INTEGER(filter->revoked), SQL_TEXT(filter->search != NULL ? filter->search : ""),
            SQL_TEXT(part), SQL_INTEGER(filter->reads_below)),
        devices, error);
}
