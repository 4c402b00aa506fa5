#include "policyd/store/seals.h"

#include "common/base/clock.h"
#include "common/card/countersigned.h"
#include "policyd/store/seal_facts.h"

#include <string.h>

static int add_details(struct database *database, int64_t number, const struct seal *seal,
                       struct error *error)
{
    int result = store_add_facts(database, number, seal, error);
    for (size_t index = 0; result == 0 && index < seal->commits.count; index++) {
        result = database_run(
            database,
            "INSERT INTO seal_commits (commit_id, seal) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            SQL_VALUES(SQL_TEXT(seal->commits.items[index]), SQL_INTEGER(number)), error);
    }
    return result;
}

/* A seal comes again after a lost answer, and with more signatures once a card has signed it. */
static int take_again(struct database *database, const struct seal *seal, const char *envelope,
                      cJSON **row, struct error *error)
{
    struct public_key key;
    if (database_row(database,
                     "SELECT seals.number AS number, envelope, public_key FROM seals"
                     " JOIN devices ON devices.id = device WHERE device = $1 AND sha256 = $2",
                     SQL_VALUES(SQL_TEXT(seal->device), SQL_TEXT(seal->digest)), row, error) < 0 ||
        public_key_from_pem(json_string_or(*row, "public_key", ""), &key, error) < 0) {
        return -1;
    }
    const char *stored = json_string_or(*row, "envelope", "");
    if (strlen(envelope) <= strlen(stored) || !countersigned_supersedes(envelope, stored, &key)) {
        return 0;
    }
    return database_run(
        database, "UPDATE seals SET envelope = $2 WHERE number = $1",
        SQL_VALUES(SQL_INTEGER(json_integer(*row, "number", 0)), SQL_TEXT(envelope)), error);
}

int store_add_seal(struct database *database, const struct seal *seal, const char *envelope,
                   int64_t *number, struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(
            database,
            "INSERT INTO seals (number, device, sha256, session, head, sequence, release_number,"
            " user_name, project, outcome, started_ms, ended_ms, received_ms, envelope, events,"
            " previous) VALUES ((SELECT COALESCE(MAX(number), 0) + 1 FROM seals),"
            " $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)"
            " ON CONFLICT (device, sha256) DO NOTHING RETURNING number",
            SQL_VALUES(SQL_TEXT(seal->device), SQL_TEXT(seal->digest), SQL_TEXT(seal->session),
                       SQL_TEXT(seal->head), SQL_INTEGER(seal->sequence),
                       SQL_INTEGER(seal->release), SQL_TEXT(seal->user), SQL_TEXT(seal->project),
                       SQL_TEXT(seal->outcome), SQL_INTEGER(seal->started_ms),
                       SQL_INTEGER(seal->ended_ms), SQL_INTEGER(clock_now_ms()), SQL_TEXT(envelope),
                       SQL_INTEGER(seal->events), SQL_TEXT(seal->previous)),
            &row, error) < 0 ||
        (row != NULL ? add_details(database, json_integer(row, "number", 0), seal, error)
                     : take_again(database, seal, envelope, &row, error)) < 0) {
        return -1;
    }
    *number = json_integer(row, "number", 0);
    return 0;
}

int store_list_envelopes(struct database *database, int64_t since_ms, int64_t after, int64_t limit,
                         cJSON **seals, struct error *error)
{
    return database_rows(
        database,
        "SELECT seals.number AS number, session, device, owner, group_names, received_ms, envelope"
        " FROM seals JOIN devices ON devices.id = seals.device WHERE seals.number > $2"
        " AND seals.number >= (SELECT number FROM seals WHERE received_ms >= $1"
        " ORDER BY received_ms, number LIMIT 1) AND received_ms >= $1"
        " ORDER BY seals.number LIMIT $3",
        SQL_VALUES(SQL_INTEGER(since_ms), SQL_INTEGER(after), SQL_INTEGER(limit)), seals, error);
}

int store_seals_of_session(struct database *database, const char *session, const char *digest,
                           cJSON **seals, struct error *error)
{
    return database_rows(database,
                         "SELECT number, session, device, sha256 FROM seals WHERE session = $1"
                         " AND sha256 = COALESCE($2, sha256) ORDER BY number LIMIT 100",
                         SQL_VALUES(SQL_TEXT(session), SQL_TEXT(digest)), seals, error);
}

int store_seals_of_commit(struct database *database, const char *prefix, const char *digest,
                          cJSON **seals, struct error *error)
{
    AUTO_FREE char *beyond = xasprintf("%sg", prefix); /* 'g' follows every hexadecimal digit. */
    return database_rows(database,
                         "SELECT number, session, device, sha256, commit_id"
                         " FROM seal_commits JOIN seals ON seals.number = seal_commits.seal"
                         " WHERE commit_id >= $1 AND commit_id < $2"
                         " AND sha256 = COALESCE($3, sha256) ORDER BY number LIMIT 100",
                         SQL_VALUES(SQL_TEXT(prefix), SQL_TEXT(beyond), SQL_TEXT(digest)), seals,
                         error);
}

int store_seal_by_number(struct database *database, int64_t number, cJSON **seal,
                         struct error *error)
{
    return database_row(database, "SELECT number, envelope FROM seals WHERE number = $1",
                        SQL_VALUES(SQL_INTEGER(number)), seal, error);
}

/* The `|| ''` keeps a planner from walking all of the device's seals. */
int store_seal_by_head(struct database *database, const char *device, const char *session,
                       const char *head, cJSON **seal, struct error *error)
{
    return database_row(database,
                        "SELECT number, envelope FROM seals WHERE session = $1"
                        " AND device || '' = $2 AND head = $3 ORDER BY number LIMIT 1",
                        SQL_VALUES(SQL_TEXT(session), SQL_TEXT(device), SQL_TEXT(head)), seal,
                        error);
}
