#include "policyd/store/invites.h"

#include "common/base/clock.h"

#define USED "(SELECT COUNT(*) FROM devices WHERE invite = invites.id) AS used"

int store_add_invite(struct database *database, const struct invite *invite, const char *digest,
                     const cJSON *document, const char *creator, struct error *error)
{
    char id[ENROLMENT_ID_SIZE];
    enrolment_id(&invite->key, id);
    AUTO_FREE char *text = json_print(document);
    AUTO_FREE char *groups = strings_join(&invite->groups, ",");
    return database_run(
        database,
        "INSERT INTO invites (number, id, sha256, document, created_ms, creator, owner,"
        " group_names, managed, uses, expires_ms) VALUES"
        " ((SELECT COALESCE(MAX(number), 0) + 1 FROM invites),"
        " $1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
        SQL_VALUES(SQL_TEXT(id), SQL_TEXT(digest), SQL_TEXT(text), SQL_INTEGER(clock_now_ms()),
                   SQL_TEXT(creator), SQL_TEXT(invite->owner), SQL_TEXT(groups),
                   SQL_INTEGER(invite->managed), SQL_INTEGER(invite->uses),
                   SQL_INTEGER(invite->expires_ms)),
        error);
}

int store_find_invite(struct database *database, const char *id, cJSON **invite,
                      struct error *error)
{
    return database_row(database, "SELECT sha256, revoked_ms, " USED " FROM invites WHERE id = $1",
                        SQL_VALUES(SQL_TEXT(id)), invite, error);
}

int store_revoke_invite(struct database *database, const char *id, struct error *error)
{
    return database_run(database, "UPDATE invites SET revoked_ms = $2 WHERE id = $1",
                        SQL_VALUES(SQL_TEXT(id), SQL_INTEGER(clock_now_ms())), error);
}

int store_list_invites(struct database *database, int64_t after, int64_t limit, cJSON **invites,
                       struct error *error)
{
    return database_rows(database,
                         "SELECT number, id, owner, group_names, managed, uses, created_ms,"
                         " creator, expires_ms, revoked_ms, " USED
                         " FROM invites WHERE number > $1 ORDER BY number LIMIT $2",
                         SQL_VALUES(SQL_INTEGER(after), SQL_INTEGER(limit)), invites, error);
}
