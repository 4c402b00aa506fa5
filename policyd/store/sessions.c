#include "policyd/store/sessions.h"

#include "common/base/text.h"
#include "policyd/store/like_pattern.h"
#include "policyd/store/seal_facts.h"

#include <string.h>

enum { FEW_DENIALS = 2000 };

/*
 * The whole filter, as a test of one row of seal_facts. Its form keeps SQLite from choosing an
 * index by it, which without statistics would be a guess: a lead, below, makes that choice.
 * It names every parameter, as SQLite demands of a statement.
 */
#define MATCHES                                                                         \
    "number > $1 AND number < $2 AND ($4 = '' OR device = $4)"                          \
    " AND ($5 = '' OR EXISTS (SELECT 1 FROM devices WHERE id = device AND owner = $5))" \
    " AND ($6 = '' OR user_name = $6) AND ($7 = '' OR project = $7)"                    \
    " AND ($8 = '' OR outcome = $8) AND ($9 = 0 OR started_ms >= $9)"                   \
    " AND ($10 = 0 OR started_ms < $10) AND ($11 <> '*' OR refused > 0)"                \
    " AND ($11 IN ('', '*') OR EXISTS (SELECT 1 FROM seal_denials WHERE seal = number"  \
    " AND action >= $11 AND action < $12))"                                             \
    " AND ($13 = '' OR number IN (SELECT seal FROM seal_commits WHERE commit_id >= $13" \
    " AND commit_id < $13 || 'g')) AND ($14 = $14 AND $15 = $15)"

/* A column's distinct values that are like $15. It takes one step in the index for each value. */
#define VALUES_LIKE(column)                                                               \
    "(WITH RECURSIVE seen (value) AS (SELECT MIN(" column ") FROM seal_facts UNION ALL"   \
    " SELECT (SELECT MIN(" column ") FROM seal_facts WHERE " column " > value) FROM seen" \
    " WHERE value IS NOT NULL) SELECT value FROM seen WHERE LOWER(value) LIKE $15" LIKE_ESCAPE ")"

#define FACTS_WHERE "number FROM seal_facts WHERE "

/* Each is a way to the candidates through one index: what follows SELECT, up to more conditions. */
static const char *const search_leads[] = {
    FACTS_WHERE "number IN (SELECT number FROM seals WHERE session >= $14"
                " AND session < $14 || '~' AND LENGTH($14) >= 4)",
    FACTS_WHERE "number IN (SELECT seal FROM seal_commits WHERE commit_id >= $14"
                " AND commit_id < $14 || 'g' AND LENGTH($14) >= 4)",
    FACTS_WHERE "project IN " VALUES_LIKE("project"),
    FACTS_WHERE "user_name IN " VALUES_LIKE("user_name"),
    FACTS_WHERE "device IN (SELECT id FROM devices WHERE LOWER(owner) LIKE $15" LIKE_ESCAPE
                " OR LOWER(hostname) LIKE $15" LIKE_ESCAPE ")",
};

/* The part of the filter that is likely to leave the fewest. */
static const char *choose_lead(const struct session_filter *filter, bool few_denials)
{
    const struct {
        bool applies;
        const char *lead;
    } leads[] = {
        {filter->commit != NULL, FACTS_WHERE "number IN (SELECT seal FROM seal_commits"
                                             " WHERE commit_id >= $13 AND commit_id < $13 || 'g')"},
        {filter->device != NULL, FACTS_WHERE "device = $4"},
        {filter->owner != NULL, FACTS_WHERE "device IN (SELECT id FROM devices WHERE owner = $5)"},
        {filter->user != NULL, FACTS_WHERE "user_name = $6"},
        {filter->project != NULL, FACTS_WHERE "project = $7"},
        {filter->denied != NULL && !text_ends_with(filter->denied, "*"),
         "seal AS number FROM seal_denials CROSS JOIN seal_facts"
         " WHERE number = seal AND action = $11 AND seal > $1 AND seal < $2"},
        {few_denials, FACTS_WHERE
         "number IN (SELECT seal FROM seal_denials WHERE action >= $11 AND action < $12)"},
        {filter->outcome != NULL, FACTS_WHERE "outcome = $8"},
        {filter->denied != NULL, FACTS_WHERE "refused > 0"},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(leads); index++) {
        if (leads[index].applies) {
            return leads[index].lead;
        }
    }
    return FACTS_WHERE "TRUE";
}

/* Each lead gives a page of numbers, and only the best page of those is joined to the wide rows. */
static char *make_statement(const struct session_filter *filter, bool few_denials)
{
    const char *direction = filter->newest_first ? " DESC" : "";
    const char *only = choose_lead(filter, few_denials);
    const char *const *leads = filter->search != NULL ? search_leads : &only;
    size_t count = filter->search != NULL ? ARRAY_LENGTH(search_leads) : 1;
    AUTO_STRINGS struct strings pages = {0};
    for (size_t index = 0; index < count; index++) {
        strings_addf(&pages,
                     "SELECT number FROM (SELECT %s AND " MATCHES " ORDER BY 1%s LIMIT $3) AS led",
                     leads[index], direction);
    }
    AUTO_FREE char *candidates = strings_join(&pages, " UNION ");
    return xasprintf(
        "SELECT page.number AS number, session, seals.device AS device, owner, hostname, sha256,"
        " seal_facts.user_name AS user_name, seal_facts.project AS project,"
        " seal_facts.outcome AS outcome, seals.release_number AS release_number,"
        " seals.started_ms AS started_ms, ended_ms, received_ms, refused, commits, cost_micros,"
        " currency, (SELECT state FROM shipped_logs WHERE seal = page.number) AS log_state"
        " FROM (%s ORDER BY 1%s LIMIT $3) AS page CROSS JOIN seal_facts CROSS JOIN seals"
        " CROSS JOIN devices WHERE seal_facts.number = page.number AND seals.number = page.number"
        " AND devices.id = seals.device ORDER BY 1%s",
        candidates, direction, direction);
}

/* The numbers to look at lie strictly between these. */
struct bounds {
    int64_t above;
    int64_t below;
};

/* Sessions arrive roughly as they started, so the days that a filter touches bound the numbers. */
static int narrow_to_days(struct database *database, const struct session_filter *filter,
                          struct bounds *bounds, struct error *error)
{
    int64_t until_ms = filter->until_ms != 0 ? filter->until_ms : INT64_MAX;
    AUTO_JSON cJSON *row = NULL;
    if (database_row(
            database,
            "WITH RECURSIVE days (value) AS (SELECT MIN(day) FROM seal_facts WHERE day >= $1"
            " UNION ALL SELECT (SELECT MIN(day) FROM seal_facts WHERE day > value) FROM days"
            " WHERE value < $2) SELECT MIN((SELECT number FROM seal_facts WHERE day >= value"
            " ORDER BY day, number LIMIT 1)) AS lowest, MAX((SELECT number FROM seal_facts"
            " WHERE day <= value ORDER BY day DESC, number DESC LIMIT 1)) AS highest"
            " FROM days WHERE value <= $2",
            SQL_VALUES(SQL_INTEGER(filter->since_ms / FACTS_DAY_MS),
                       SQL_INTEGER((until_ms - 1) / FACTS_DAY_MS)),
            &row, error) < 0) {
        return -1;
    }
    int64_t above = json_integer(row, "lowest", 1) - 1;
    int64_t below = json_integer(row, "highest", 0) + 1;
    bounds->above = above > bounds->above ? above : bounds->above;
    bounds->below = below < bounds->below ? below : bounds->below;
    return 0;
}

/* A few refusals in a family of actions are best sorted, and many are soon met among all. */
static int are_denials_few(struct database *database, const char *first, const char *beyond,
                           bool *few, struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database,
                     "SELECT seal FROM seal_denials WHERE action >= $1 AND action < $2"
                     " ORDER BY action LIMIT 1 OFFSET $3",
                     SQL_VALUES(SQL_TEXT(first), SQL_TEXT(beyond), SQL_INTEGER(FEW_DENIALS)), &row,
                     error) < 0) {
        return -1;
    }
    *few = row == NULL;
    return 0;
}

static struct sql_value text_or_empty(const char *text)
{
    return SQL_TEXT(text != NULL ? text : "");
}

int store_list_sessions(struct database *database, const struct session_filter *filter,
                        int64_t after, int64_t limit, cJSON **sessions, struct error *error)
{
    struct bounds bounds = {
        .above = filter->newest_first ? 0 : after,
        .below = filter->newest_first && after != 0 ? after : INT64_MAX,
    };
    if ((filter->since_ms != 0 || filter->until_ms != 0) &&
        narrow_to_days(database, filter, &bounds, error) < 0) {
        return -1;
    }
    /* The actions below "a.b." come before "a.b/", and nothing lies between "a" and "a\1". */
    const char *denied = filter->denied != NULL ? filter->denied : "";
    bool pattern = text_ends_with(denied, ".*");
    int stem = (int)strlen(denied) - (pattern ? 2 : 0);
    AUTO_FREE char *first_action = xasprintf("%.*s%s", stem, denied, pattern ? "." : "");
    AUTO_FREE char *beyond_action = xasprintf("%.*s%s", stem, denied, pattern ? "/" : "\1");
    bool few_denials = false;
    if (pattern &&
        are_denials_few(database, first_action, beyond_action, &few_denials, error) < 0) {
        return -1;
    }
    AUTO_FREE char *part = like_anywhere(filter->search);
    AUTO_FREE char *sql = make_statement(filter, few_denials);
    return database_rows(
        database, sql,
        SQL_VALUES(SQL_INTEGER(bounds.above), SQL_INTEGER(bounds.below), SQL_INTEGER(limit),
                   text_or_empty(filter->device), text_or_empty(filter->owner),
                   text_or_empty(filter->user), text_or_empty(filter->project),
                   text_or_empty(filter->outcome), SQL_INTEGER(filter->since_ms),
                   SQL_INTEGER(filter->until_ms), SQL_TEXT(first_action), SQL_TEXT(beyond_action),
                   text_or_empty(filter->commit), text_or_empty(filter->search), SQL_TEXT(part)),
        sessions, error);
}
