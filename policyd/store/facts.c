#include "policyd/store/facts.h"

#include "policyd/store/references.h"

#include <string.h>

/* A recorder keeps within the first two. Other seals must not overflow an index or a total. */
enum {
    TEXT_LIMIT = 520,
    MAX_DENIALS = 1024,
    MAX_AMOUNT = 1000000,
    SEALS_AT_ONCE = 256,
};

/* NULL stays NULL. */
static char *cut(const char *text)
{
    if (text == NULL) {
        return NULL;
    }
    size_t length = strnlen(text, TEXT_LIMIT);
    while (length > 0 && ((unsigned char)text[length] & 0xC0) == 0x80) {
        length--;
    }
    return xstrndup(text, length);
}

static int64_t bounded(int64_t count)
{
    if (count < 0) {
        return 0;
    }
    return count < MAX_AMOUNT ? count : MAX_AMOUNT;
}

static int add_denials(struct database *database, int64_t number, const cJSON *predicate,
                       int64_t *refused, struct error *error)
{
    size_t rows = 0;
    *refused = bounded(json_integer(json_get(predicate, "omitted"), "refused", 0));
    const cJSON *decisions = json_get(predicate, "decisions");
    const cJSON *decision = NULL;
    JSON_EACH (decision, decisions) {
        if (!cJSON_IsFalse(json_get(decision, "permitted"))) {
            continue;
        }
        int64_t times = bounded(json_integer(decision, "count", 1));
        AUTO_FREE char *action = cut(json_string_or(decision, "action", ""));
        *refused += times;
        if (rows++ < MAX_DENIALS &&
            database_run(
                database,
                "INSERT INTO seal_denials (seal, action, times) VALUES ($1, $2, $3)"
                " ON CONFLICT (seal, action) DO UPDATE SET times = seal_denials.times + $3",
                SQL_VALUES(SQL_INTEGER(number), SQL_TEXT(action), SQL_INTEGER(times)), error) < 0) {
            return -1;
        }
    }
    return 0;
}

int store_add_facts(struct database *database, int64_t number, const struct seal *seal,
                    struct error *error)
{
    int64_t refused = 0;
    if (add_denials(database, number, seal->predicate, &refused, error) < 0 ||
        store_add_patches(database, number, seal, error) < 0) {
        return -1;
    }
    double cost = json_number(seal->predicate, "cost", -1);
    int64_t micros = cost >= 0 && cost <= MAX_AMOUNT ? (int64_t)(cost * 1e6 + 0.5) : -1;
    AUTO_FREE char *user = cut(seal->user);
    AUTO_FREE char *project = cut(seal->project);
    AUTO_FREE char *outcome = cut(seal->outcome);
    AUTO_FREE char *currency = cut(json_string(seal->predicate, "currency"));
    return database_run(
        database,
        "INSERT INTO seal_facts (number, device, user_name, project, outcome, started_ms, day,"
        " refused, commits, cost_micros, currency)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, NULLIF($10, -1), $11)",
        SQL_VALUES(SQL_INTEGER(number), SQL_TEXT(seal->device), SQL_TEXT(user), SQL_TEXT(project),
                   SQL_TEXT(outcome), SQL_INTEGER(seal->started_ms),
                   SQL_INTEGER(seal->started_ms / FACTS_DAY_MS), SQL_INTEGER(refused),
                   SQL_INTEGER((int64_t)seal->commits.count), SQL_INTEGER(micros),
                   SQL_TEXT(currency)),
        error);
}

/* A damaged envelope is still listed, by what its row says. */
static int derive(struct database *database, const cJSON *row, struct error *error)
{
    const char *envelope = json_string_or(row, "envelope", "");
    AUTO_SEAL struct seal seal = {0};
    seal_peek(envelope, strlen(envelope), &seal, &(struct error){0});
    seal.device = json_string(row, "device");
    seal.user = json_string(row, "user_name");
    seal.project = json_string(row, "project");
    seal.outcome = json_string(row, "outcome");
    seal.started_ms = json_integer(row, "started_ms", 0);
    return store_add_facts(database, json_integer(row, "number", 0), &seal, error);
}

/* Moves `*after` past the seals that it did. */
static int derive_some(struct database *database, int64_t *after, struct error *error)
{
    AUTO_JSON cJSON *rows = NULL;
    if (database_rows(database,
                      "SELECT number, device, user_name, project, outcome, started_ms, envelope"
                      " FROM seals WHERE number > $1 AND NOT EXISTS (SELECT 1 FROM seal_facts"
                      " WHERE seal_facts.number > $1 AND seal_facts.number = seals.number)"
                      " ORDER BY number LIMIT $2",
                      SQL_VALUES(SQL_INTEGER(*after), SQL_INTEGER(SEALS_AT_ONCE)), &rows,
                      error) < 0) {
        return -1;
    }
    const cJSON *row = NULL;
    JSON_EACH (row, rows) {
        if (derive(database, row, error) < 0) {
            return -1;
        }
        *after = json_integer(row, "number", 0);
    }
    return 0;
}

/* Facts without a seal would be taken for those of the next to arrive. */
static int drop_surplus(struct database *database, struct error *error)
{
    if (database_begin(database, error) < 0) {
        return -1;
    }
    int result = database_run_script(
        database,
        "DELETE FROM seal_facts WHERE number > (SELECT COALESCE(MAX(number), 0) FROM seals);"
        "DELETE FROM seal_denials WHERE seal > (SELECT COALESCE(MAX(number), 0) FROM seals)",
        error);
    return database_end(database, result, error);
}

int store_complete_facts(struct database *database, struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database,
                     "SELECT (SELECT COALESCE(MAX(number), 0) FROM seals)"
                     " - (SELECT COUNT(*) FROM seal_facts) AS missing",
                     NULL, &row, error) < 0) {
        return -1;
    }
    if (json_integer(row, "missing", 0) == 0) {
        return 0;
    }
    int result = drop_surplus(database, error);
    for (int64_t before = -1, after = 0; result == 0 && after != before;) {
        before = after;
        result = database_begin(database, error) < 0
                     ? -1
                     : database_end(database, derive_some(database, &after, error), error);
    }
    return result < 0 ? error_wrap(error, "cannot index the stored seals") : 0;
}
