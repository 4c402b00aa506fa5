#include "policyd/store/daily_totals.h"

#include "policyd/store/settings.h"

#include <inttypes.h>

enum {
    SEALS_AT_ONCE = 4096, /* Other writers wait for a batch. */
    DAILY_LEADERS = 40,
};

#define PROGRESS "rolled_up" /* The setting that holds the number of the last seal folded in. */
#define FOLDED "(SELECT CAST(value AS BIGINT) FROM settings WHERE name = '" PROGRESS "')"
#define STORED "(SELECT COALESCE(MAX(number), 0) FROM seals)"

/* A currency is three letters, and a total stops at 2^53, whatever devices claim. */
#define IS_PRICED "cost_micros IS NOT NULL AND LENGTH(currency) = 3"
#define TOTAL_COST "daily_sessions.cost_micros + excluded.cost_micros"
#define MAX_COST "9007199254740992"

/* Each takes the seals numbered above $1, up to $2. */
static const char *const folds[] = {
    "INSERT INTO daily_sessions (day, currency, sessions, refusing, cost_micros)"
    " SELECT day, CASE WHEN " IS_PRICED " THEN currency ELSE '' END, COUNT(*),"
    " COUNT(NULLIF(refused, 0)), SUM(CASE WHEN " IS_PRICED " THEN cost_micros ELSE 0 END)"
    " FROM seal_facts WHERE number > $1 AND number <= $2 GROUP BY 1, 2"
    " ON CONFLICT (day, currency) DO UPDATE"
    " SET sessions = daily_sessions.sessions + excluded.sessions,"
    " refusing = daily_sessions.refusing + excluded.refusing, cost_micros ="
    " CASE WHEN " TOTAL_COST " < " MAX_COST " THEN " TOTAL_COST " ELSE " MAX_COST " END",

    "INSERT INTO daily_denials (action, day, sessions) SELECT action, day, COUNT(*)"
    " FROM seal_denials CROSS JOIN seal_facts WHERE seal > $1 AND seal <= $2"
    " AND number = seal AND number > $1 AND number <= $2 GROUP BY day, action"
    " ON CONFLICT (action, day) DO UPDATE SET sessions = daily_denials.sessions + "
    "excluded.sessions",
};

/* The next batch is the seals numbered above `after`, up to `through`. */
struct batch {
    int64_t after;
    int64_t through;
    int64_t backlog;
};

static int find_batch(struct database *database, struct batch *batch, struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database, "SELECT " FOLDED " AS folded, " STORED " AS stored", NULL, &row,
                     error) < 0) {
        return -1;
    }
    batch->after = json_integer(row, "folded", 0);
    batch->backlog = json_integer(row, "stored", 0) - batch->after;
    batch->through =
        batch->after + (batch->backlog < SEALS_AT_ONCE ? batch->backlog : SEALS_AT_ONCE);
    return 0;
}

int store_rollup_backlog(struct database *database, int64_t *backlog, struct error *error)
{
    struct batch batch;
    if (find_batch(database, &batch, error) < 0) {
        return -1;
    }
    *backlog = batch.backlog;
    return 0;
}

static int fold(struct database *database, const struct batch *batch, struct error *error)
{
    struct batch now;
    if (find_batch(database, &now, error) < 0) {
        return -1;
    }
    if (now.after != batch->after) {
        return 0; /* Another thread or replica came first. */
    }
    if (now.backlog < 0) {
        /* Seals that were counted have gone, so the count starts again. */
        return database_run_script(database,
                                   "DELETE FROM daily_sessions; DELETE FROM daily_denials; "
                                   "DELETE FROM settings WHERE name = '" PROGRESS "'",
                                   error);
    }
    for (size_t index = 0; index < ARRAY_LENGTH(folds); index++) {
        if (database_run(database, folds[index],
                         SQL_VALUES(SQL_INTEGER(batch->after), SQL_INTEGER(batch->through)),
                         error) < 0) {
            return -1;
        }
    }
    AUTO_FREE char *through = xasprintf("%" PRId64, batch->through);
    return store_set_setting(database, PROGRESS, through, error);
}

int store_roll_up(struct database *database, struct error *error)
{
    struct batch batch;
    if (find_batch(database, &batch, error) < 0) {
        return -1;
    }
    if (batch.backlog == 0) {
        return 0;
    }
    if (database_begin(database, error) < 0) {
        return -1;
    }
    return database_end(database, fold(database, &batch, error), error);
}

int store_daily_sessions(struct database *database, int64_t first_day, int64_t last_day,
                         cJSON **rows, struct error *error)
{
    return database_rows(
        database,
        "SELECT * FROM daily_sessions WHERE day >= $1 AND day <= $2 ORDER BY day, currency",
        SQL_VALUES(SQL_INTEGER(first_day), SQL_INTEGER(last_day)), rows, error);
}

int store_most_refused(struct database *database, int64_t first_day, int64_t last_day, cJSON **rows,
                       struct error *error)
{
    AUTO_STRINGS struct strings days = {0};
    for (int64_t offset = 0; offset <= last_day - first_day; offset++) {
        strings_addf(&days,
                     "SELECT * FROM (SELECT action, sessions FROM daily_denials WHERE day = $1 + %d"
                     " ORDER BY sessions DESC LIMIT %d) AS one_day",
                     (int)offset, DAILY_LEADERS);
    }
    AUTO_FREE char *leaders = strings_join(&days, " UNION ALL ");
    AUTO_FREE char *sql = xasprintf(
        "SELECT action, (SELECT SUM(sessions) FROM daily_denials WHERE action = "
        "leading_actions.action"
        " AND day >= $1 AND day <= $2) AS sessions FROM (SELECT action FROM (%s) AS leaders"
        " GROUP BY action ORDER BY SUM(sessions) DESC, action LIMIT %d) AS leading_actions"
        " ORDER BY 2 DESC, 1 LIMIT 10",
        leaders, DAILY_LEADERS);
    return database_rows(database, sql, SQL_VALUES(SQL_INTEGER(first_day), SQL_INTEGER(last_day)),
                         rows, error);
}
