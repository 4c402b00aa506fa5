#include "policyd/store/devices.h"

#include "common/base/clock.h"

#include <string.h>

int store_add_invite(struct database *database, const char *id, const char *digest,
                     const cJSON *document, const char *creator, struct error *error)
{
    AUTO_FREE char *text = json_print(document);
    return database_run(database,
                        "INSERT INTO invites (id, sha256, document, created_ms, creator)"
                        " VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id) DO NOTHING",
                        SQL_VALUES(SQL_TEXT(id), SQL_TEXT(digest), SQL_TEXT(text),
                                   SQL_INTEGER(clock_now_ms()), SQL_TEXT(creator)),
                        error);
}

int store_find_invite(struct database *database, const char *id, cJSON **invite,
                      struct error *error)
{
    return database_row(database,
                        "SELECT sha256, (SELECT COUNT(*) FROM devices WHERE invite = $1) AS used"
                        " FROM invites WHERE id = $1",
                        SQL_VALUES(SQL_TEXT(id)), invite, error);
}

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
    return database_row(database,
                        "SELECT id, public_key, invite, group_names FROM devices WHERE id = $1",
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

void store_device_groups(const cJSON *device, struct strings *groups)
{
    const char *names = json_string_or(device, "group_names", "");
    strings_split(groups, names, strlen(names), ',');
}

int store_note_contact(struct database *database, const char *id, int64_t release,
                       const char *agent, const char *problem, struct error *error)
{
    return database_run_lazily(database,
                               "UPDATE devices SET last_seen_ms = $2, release_number = $3,"
                               " agent = $4, problem = $5 WHERE id = $1",
                               SQL_VALUES(SQL_TEXT(id), SQL_INTEGER(clock_now_ms()),
                                          SQL_INTEGER(release), SQL_TEXT(agent), SQL_TEXT(problem)),
                               error);
}

int store_list_devices(struct database *database, int64_t after, int64_t limit, cJSON **devices,
                       struct error *error)
{
    return database_rows(database,
                         "SELECT number, id, owner, hostname, managed, group_names, enrolled_ms,"
                         " last_seen_ms, release_number, agent, problem FROM devices"
                         " WHERE number > $1 ORDER BY number LIMIT $2",
                         SQL_VALUES(SQL_INTEGER(after), SQL_INTEGER(limit)), devices, error);
}
