#include "policyd/store/releases.h"

#include "common/base/clock.h"

int store_add_root(struct database *database, const struct tuf_metadata *root, struct error *error)
{
    return database_run(database, "INSERT INTO roots (version, content) VALUES ($1, $2)",
                        SQL_VALUES(SQL_INTEGER(root->version), SQL_TEXT(root->text)), error);
}

int store_list_roots(struct database *database, cJSON **roots, struct error *error)
{
    return database_rows(database, "SELECT version, content FROM roots ORDER BY version", NULL,
                         roots, error);
}

int store_export_roots(struct database *database, cJSON *files, struct error *error)
{
    AUTO_JSON cJSON *roots = NULL;
    if (store_list_roots(database, &roots, error) < 0) {
        return -1;
    }
    JSON_FOR (root, roots) {
        AUTO_FREE char *path = tuf_metadata_path(TUF_ROOT, json_integer(root, "version", 0));
        json_set_string(files, path, json_string(root, "content"));
    }
    return 0;
}

int store_add_release(struct database *database, const struct tuf_release *release,
                      const char *publisher, struct error *error)
{
    struct sql_value number = SQL_INTEGER(release->targets.version);
    int result = database_run(
        database,
        "INSERT INTO releases (number, root, content, published_ms, publisher)"
        " VALUES ($1, $2, $3, $4, $5)",
        SQL_VALUES(number, SQL_INTEGER(release->root_version), SQL_TEXT(release->targets.text),
                   SQL_INTEGER(clock_now_ms()), SQL_TEXT(publisher)),
        error);
    for (size_t index = 0; result == 0 && index < release->ceilings.count; index++) {
        const struct tuf_ceiling *ceiling = &release->ceilings.items[index];
        result = database_run(
            database,
            "INSERT INTO ceilings (release_number, name, sha256, content) VALUES ($1, $2, $3, $4)",
            SQL_VALUES(number, SQL_TEXT(ceiling->name), SQL_TEXT(ceiling->sha256),
                       SQL_TEXT(ceiling->text)),
            error);
    }
    return result;
}

int store_find_release(struct database *database, int64_t number, cJSON **release,
                       struct error *error)
{
    return database_row(database, "SELECT number, root, content FROM releases WHERE number = $1",
                        SQL_VALUES(SQL_INTEGER(number)), release, error);
}

int store_latest_release(struct database *database, cJSON **release, struct error *error)
{
    return database_row(database,
                        "SELECT number, root, content FROM releases ORDER BY number DESC LIMIT 1",
                        NULL, release, error);
}

int store_latest_release_number(struct database *database, int64_t *number, struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database, "SELECT MAX(number) AS number FROM releases", NULL, &row, error) <
        0) {
        return -1;
    }
    *number = json_integer(row, "number", 0);
    return 0;
}

int store_latest_targets(struct database *database, struct tuf_metadata *targets,
                         struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (store_latest_release(database, &row, error) < 0) {
        return -1;
    }
    return row != NULL
               ? tuf_metadata_parse(TUF_TARGETS, json_string_or(row, "content", ""), targets, error)
               : 0;
}

int store_list_ceilings(struct database *database, int64_t release, cJSON **ceilings,
                        struct error *error)
{
    return database_rows(
        database,
        "SELECT name, sha256, content FROM ceilings WHERE release_number = $1 ORDER BY name",
        SQL_VALUES(SQL_INTEGER(release)), ceilings, error);
}

int store_pin_newest_root(struct database *database, struct tuf_roots *roots, struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database, "SELECT content FROM roots ORDER BY version DESC LIMIT 1", NULL,
                     &row, error) < 0) {
        return -1;
    }
    if (row == NULL) {
        return error_set(error, "the server is not claimed");
    }
    AUTO_TUF_METADATA struct tuf_metadata root = {0};
    if (tuf_metadata_parse(TUF_ROOT, json_string_or(row, "content", ""), &root, error) < 0) {
        return -1;
    }
    *ARRAY_PUSH(roots->items, roots->count) = root;
    root = (struct tuf_metadata){0};
    return 0;
}

int store_list_releases(struct database *database, int64_t after, int64_t limit, cJSON **releases,
                        struct error *error)
{
    return database_rows(database,
                         "SELECT number, root, content, published_ms, publisher FROM releases"
                         " WHERE number > $1 ORDER BY number LIMIT $2",
                         SQL_VALUES(SQL_INTEGER(after), SQL_INTEGER(limit)), releases, error);
}

int store_releases_before(struct database *database, int64_t before, int64_t limit,
                          cJSON **releases, struct error *error)
{
    return database_rows(
        database,
        "SELECT number, root, releases.content AS content, published_ms, publisher,"
        " roots.content AS root_content FROM releases JOIN roots ON version = root"
        " WHERE number < $1 ORDER BY number DESC LIMIT $2",
        SQL_VALUES(SQL_INTEGER(before), SQL_INTEGER(limit)), releases, error);
}

int store_changed_ceilings(struct database *database, int64_t release, struct strings *names,
                           struct error *error)
{
    AUTO_JSON cJSON *rows = NULL;
    if (database_rows(database,
                      "SELECT DISTINCT name FROM ceilings WHERE release_number IN"
                      " ($1, (SELECT MAX(number) FROM releases WHERE number < $1))"
                      " GROUP BY name, sha256 HAVING COUNT(*) = 1 ORDER BY name",
                      SQL_VALUES(SQL_INTEGER(release)), &rows, error) < 0) {
        return -1;
    }
    JSON_FOR (row, rows) {
        strings_add(names, json_string_or(row, "name", ""));
    }
    return 0;
}

int store_enrolment_documents(struct database *database, cJSON **documents, struct error *error)
{
    return database_rows(database,
                         "SELECT document FROM invites UNION ALL SELECT document FROM moves", NULL,
                         documents, error);
}
