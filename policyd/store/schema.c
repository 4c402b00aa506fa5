#include "policyd/store/schema.h"

#include <inttypes.h>
#include <string.h>

#define CREATE_TABLE "CREATE TABLE "
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

/* Times are milliseconds since the epoch. Each `number` is gapless and in order of arrival. */
static const char *const migrations[] = {
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);"

    "CREATE TABLE tokens (sha256 TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE,"
    " name TEXT NOT NULL UNIQUE, role TEXT NOT NULL, created_ms BIGINT NOT NULL,"
    " expires_ms BIGINT, revoked_ms BIGINT);"

    "CREATE TABLE roots (version BIGINT PRIMARY KEY, content TEXT NOT NULL);"

    "CREATE TABLE releases (number BIGINT PRIMARY KEY,"
    " root BIGINT NOT NULL REFERENCES roots, content TEXT NOT NULL,"
    " published_ms BIGINT NOT NULL, publisher TEXT NOT NULL);"

    "CREATE TABLE ceilings (release_number BIGINT NOT NULL REFERENCES releases,"
    " name TEXT NOT NULL, sha256 TEXT NOT NULL, content TEXT NOT NULL,"
    " PRIMARY KEY (release_number, name));"

    "CREATE TABLE invites (id TEXT PRIMARY KEY, sha256 TEXT NOT NULL, document TEXT NOT NULL,"
    " created_ms BIGINT NOT NULL, creator TEXT NOT NULL, number BIGINT NOT NULL UNIQUE,"
    " owner TEXT, group_names TEXT NOT NULL, managed BIGINT NOT NULL, uses BIGINT NOT NULL,"
    " expires_ms BIGINT NOT NULL, revoked_ms BIGINT);"

    "CREATE TABLE devices (id TEXT PRIMARY KEY, number BIGINT NOT NULL UNIQUE,"
    " public_key TEXT NOT NULL, invite TEXT NOT NULL REFERENCES invites, enrolment TEXT NOT NULL,"
    " owner TEXT, hostname TEXT NOT NULL, managed BIGINT NOT NULL, group_names TEXT NOT NULL,"
    " enrolled_ms BIGINT NOT NULL, last_seen_ms BIGINT, release_number BIGINT, agent TEXT,"
    " problem TEXT, doctor TEXT, reads BIGINT, revoked_ms BIGINT, revision BIGINT);"
    "CREATE INDEX devices_by_invite ON devices (invite);"
    "CREATE INDEX devices_by_revision ON devices (revision);"

    "CREATE TABLE moves (number BIGINT PRIMARY KEY, device TEXT NOT NULL REFERENCES devices,"
    " document TEXT NOT NULL, moved_ms BIGINT NOT NULL);"
    "CREATE INDEX moves_by_device ON moves (device);"

    "CREATE TABLE seals (number BIGINT PRIMARY KEY, device TEXT NOT NULL REFERENCES devices,"
    " sha256 TEXT NOT NULL, session TEXT NOT NULL, head TEXT NOT NULL, sequence BIGINT NOT NULL,"
    " release_number BIGINT NOT NULL, user_name TEXT, project TEXT, outcome TEXT,"
    " started_ms BIGINT NOT NULL, ended_ms BIGINT NOT NULL, received_ms BIGINT NOT NULL,"
    " envelope TEXT NOT NULL, UNIQUE (device, sha256));"
    "CREATE INDEX seals_by_session ON seals (session);"
    "CREATE INDEX seals_by_arrival ON seals (received_ms, number);"

    "CREATE TABLE seal_commits (commit_id TEXT NOT NULL, seal BIGINT NOT NULL REFERENCES seals,"
    " PRIMARY KEY (commit_id, seal));"

    "CREATE TABLE audit (number BIGINT PRIMARY KEY, time_ms BIGINT NOT NULL, actor TEXT NOT NULL,"
    " act TEXT NOT NULL, subject TEXT, detail TEXT);",

    "CREATE TABLE log_entries (position BIGINT PRIMARY KEY, kind TEXT NOT NULL,"
    " reference BIGINT NOT NULL, content TEXT NOT NULL, hashes TEXT NOT NULL,"
    " UNIQUE (kind, reference));"

    "ALTER TABLE seals ADD COLUMN events BIGINT;"
    "ALTER TABLE seals ADD COLUMN previous TEXT;"
    "CREATE INDEX seals_by_sequence ON seals (device, sequence);"

    "CREATE TABLE heads (number BIGINT PRIMARY KEY, device TEXT NOT NULL REFERENCES devices,"
    " session TEXT NOT NULL, events BIGINT NOT NULL, head TEXT NOT NULL,"
    " received_ms BIGINT NOT NULL, envelope TEXT NOT NULL, UNIQUE (session, device, events, head));"

    "CREATE TABLE instances (device TEXT PRIMARY KEY REFERENCES devices,"
    " instance TEXT NOT NULL, started_ms BIGINT NOT NULL, peer TEXT NOT NULL);"

    "CREATE TABLE alerts (number BIGINT PRIMARY KEY, kind TEXT NOT NULL,"
    " device TEXT NOT NULL REFERENCES devices, subject TEXT NOT NULL, session TEXT, detail TEXT,"
    " seal BIGINT, other_seal BIGINT, head BIGINT, other_head BIGINT, time_ms BIGINT NOT NULL,"
    " closed_ms BIGINT, UNIQUE (device, kind, subject));"
    "CREATE INDEX alerts_open ON alerts (number) WHERE closed_ms IS NULL;",

    "CREATE TABLE seal_facts (number BIGINT PRIMARY KEY, device TEXT NOT NULL, user_name TEXT,"
    " project TEXT, outcome TEXT, started_ms BIGINT NOT NULL, day BIGINT NOT NULL,"
    " refused BIGINT NOT NULL, commits BIGINT NOT NULL, cost_micros BIGINT, currency TEXT);"
    "CREATE INDEX facts_by_device ON seal_facts (device, number);"
    "CREATE INDEX facts_by_user ON seal_facts (user_name, number);"
    "CREATE INDEX facts_by_project ON seal_facts (project, number);"
    "CREATE INDEX facts_by_outcome ON seal_facts (outcome, number);"
    "CREATE INDEX facts_by_day ON seal_facts (day, number);"
    "CREATE INDEX facts_refused ON seal_facts (number) WHERE refused > 0;"
    "CREATE INDEX devices_by_owner ON devices (owner);"

    "CREATE TABLE seal_denials (seal BIGINT NOT NULL, action TEXT NOT NULL, times BIGINT NOT NULL,"
    " PRIMARY KEY (seal, action));"
    "CREATE INDEX denials_by_action ON seal_denials (action, seal);"

    "CREATE TABLE shipped_logs (seal BIGINT PRIMARY KEY REFERENCES seals, state TEXT NOT NULL,"
    " size BIGINT NOT NULL, pieces BIGINT NOT NULL, line_count BIGINT NOT NULL, head TEXT NOT NULL,"
    " checked BIGINT NOT NULL, touched_ms BIGINT NOT NULL);"
    "CREATE INDEX shipped_by_age ON shipped_logs (touched_ms) WHERE pieces > 0;"

    "CREATE TABLE shipped_pieces (seal BIGINT NOT NULL REFERENCES seals, piece BIGINT NOT NULL,"
    " lines_before BIGINT NOT NULL, content TEXT NOT NULL, PRIMARY KEY (seal, piece));",

    "CREATE TABLE passes (sha256 TEXT PRIMARY KEY, kind TEXT NOT NULL, token TEXT NOT NULL,"
    " expires_ms BIGINT NOT NULL);"

    "CREATE TABLE daily_sessions (day BIGINT NOT NULL, currency TEXT NOT NULL,"
    " sessions BIGINT NOT NULL, refusing BIGINT NOT NULL, cost_micros BIGINT NOT NULL,"
    " PRIMARY KEY (day, currency));"

    "CREATE TABLE daily_denials (action TEXT NOT NULL, day BIGINT NOT NULL,"
    " sessions BIGINT NOT NULL, PRIMARY KEY (action, day));"
    "CREATE INDEX denials_by_rank ON daily_denials (day, sessions);",

    ("CREATE TABLE seal_patches (patch_id TEXT NOT NULL, seal BIGINT NOT NULL,"
     " PRIMARY KEY (patch_id, seal));"),
};

enum { FIRST_RELEASED = 5 }; /* The schema of 0.2.0. */

static const int64_t newest = ARRAY_LENGTH(migrations);

bool schema_is_name(const char *name)
{
    return name[0] != '\0' && name[strspn(name, NAME_LETTERS)] == '\0';
}

void schema_tables(struct strings *tables)
{
    for (size_t index = 0; index < ARRAY_LENGTH(migrations); index++) {
        const char *rest = migrations[index];
        while ((rest = strstr(rest, CREATE_TABLE)) != NULL) {
            rest += strlen(CREATE_TABLE);
            strings_addf(tables, "%.*s", (int)strspn(rest, NAME_LETTERS), rest);
        }
    }
}

static int read_version(struct database *database, int64_t *version, struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database, "SELECT MAX(version) AS version FROM migrations", NULL, &row,
                     error) < 0) {
        return -1;
    }
    *version = json_integer(row, "version", 0);
    if (*version < 0 || *version > newest) {
        return error_set(error,
                         "the database has schema version %" PRId64 " and this server knows only "
                         "%" PRId64 ": upgrade chock-policyd",
                         *version, newest);
    }
    if (*version != 0 && *version < FIRST_RELEASED) {
        return error_set(error, "the database is from before 0.2.0: serve from it once with 0.2.0");
    }
    return 0;
}

int schema_check(struct database *database, struct error *error)
{
    int64_t version = 0;
    if (read_version(database, &version, error) < 0) {
        return -1;
    }
    if (version < newest) {
        return error_set(error, "the database is from an earlier chock-policyd: use that version, "
                                "or serve from it once with this one");
    }
    return 0;
}

/* Text must sort alike in every engine and locale. */
static int run_migration(struct database *database, const char *rest, struct error *error)
{
    AUTO_BUFFER struct buffer script = {0};
    for (const char *type = NULL; (type = strstr(rest, "TEXT")) != NULL;) {
        buffer_append(&script, rest, (size_t)(type - rest));
        buffer_append_text(&script, database_text_type(database));
        rest = type + strlen("TEXT");
    }
    buffer_append_text(&script, rest);
    return database_run_script(database, buffer_text(&script), error);
}

static int apply_missing(struct database *database, struct error *error)
{
    int64_t version = 0;
    if (database_run(database, "CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)",
                     NULL, error) < 0 ||
        read_version(database, &version, error) < 0) {
        return -1;
    }
    for (; version < newest; version++) {
        if (run_migration(database, migrations[version], error) < 0 ||
            database_run(database, "INSERT INTO migrations (version) VALUES ($1)",
                         SQL_VALUES(SQL_INTEGER(version + 1)), error) < 0) {
            return error_wrap(error, "cannot migrate to schema version %" PRId64, version + 1);
        }
    }
    return 0;
}

int schema_migrate(struct database *database, struct error *error)
{
    if (database_begin(database, error) < 0) {
        return -1;
    }
    return database_end(database, apply_missing(database, error), error);
}
