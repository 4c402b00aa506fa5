#include "policyd/store/seal_lookup.h"

#include "common/evidence/references.h"
#include "common/history/session_id.h"

int store_add_patches(struct database *database, int64_t number, const struct seal *seal,
                      struct error *error)
{
    AUTO_STRINGS struct strings ids = {0};
    seal_add_patch_ids(seal, &ids);
    strings_sort_unique(&ids);
    for (size_t index = 0; index < ids.count; index++) {
        if (database_run(
                database,
                "INSERT INTO seal_patches (patch_id, seal) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                SQL_VALUES(SQL_TEXT(ids.items[index]), SQL_INTEGER(number)), error) < 0) {
            return -1;
        }
    }
    return 0;
}

int store_seals_of_reference(struct database *database, const char *reference, cJSON **seals,
                             struct error *error)
{
    const char *sql =
        session_id_is_valid(reference)
            ? "SELECT number, session, sha256 FROM seals WHERE session = $1 ORDER BY number LIMIT "
              "$2"
            : "SELECT number, session, sha256 FROM seals WHERE number IN"
              " (SELECT seal FROM seal_commits WHERE commit_id = $1 UNION"
              " SELECT seal FROM seal_patches WHERE patch_id = $1 ORDER BY seal LIMIT $2)"
              " ORDER BY number";
    return database_rows(database, sql,
                         SQL_VALUES(SQL_TEXT(reference), SQL_INTEGER(REFERENCE_MAX_SEALS)), seals,
                         error);
}
