#include "policyd/console/overview.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "policyd/http/auth.h"
#include "policyd/http/tls_identity.h"
#include "policyd/store/alerts.h"
#include "policyd/store/daily_totals.h"
#include "policyd/store/fleet_status.h"
#include "policyd/store/releases.h"
#include "policyd/store/seal_facts.h"
#include "policyd/store/tokens.h"

enum { DEFAULT_DAYS = 30, DATE_LENGTH = 10 };

static const int64_t silent_days[STATUS_SILENCES] = {1, 7, 30};

static int64_t total(const cJSON *rows, const char *column)
{
    int64_t sum = 0;
    JSON_FOR (row, rows) {
        sum += json_integer(row, column, 0);
    }
    return sum;
}

static int add_devices(struct database *database, cJSON *answer, struct error *error)
{
    int64_t silent_since_ms[STATUS_SILENCES];
    for (size_t index = 0; index < STATUS_SILENCES; index++) {
        silent_since_ms[index] = clock_now_ms() - silent_days[index] * FACTS_DAY_MS;
    }
    AUTO_JSON cJSON *rows = NULL;
    AUTO_JSON cJSON *latest = NULL;
    if (store_latest_release(database, &latest, error) < 0 ||
        store_devices_by_release(database, silent_since_ms, &rows, error) < 0) {
        return -1;
    }
    json_set_integer(answer, "release", json_integer(latest, "number", 0));
    json_set_integer(answer, "devices", total(rows, "devices"));
    json_set_integer(answer, "troubled", total(rows, "troubled"));
    cJSON *releases = json_set(answer, "releases", json_array());
    JSON_FOR (row, rows) {
        cJSON *item = json_push(releases, json_object());
        json_set_integer(item, "release", json_integer(row, "enforced", 0));
        json_set_integer(item, "devices", json_integer(row, "devices", 0));
    }
    cJSON *silent = json_set(answer, "silent", json_array());
    for (size_t index = 0; index < STATUS_SILENCES; index++) {
        AUTO_FREE char *column = xasprintf("silent_%zu", index);
        cJSON *item = json_push(silent, json_object());
        json_set_integer(item, "days", silent_days[index]);
        json_set_integer(item, "devices", total(rows, column));
    }
    return 0;
}

/* Fills `item` from the day's rows, which start at `row` if it has any. Returns the row after. */
static const cJSON *describe_day(int64_t day, const cJSON *row, cJSON *item)
{
    char date[CLOCK_TEXT_SIZE];
    clock_format(day * FACTS_DAY_MS, date);
    date[DATE_LENGTH] = '\0';
    json_set_string(item, "day", date);
    cJSON *costs = json_set(item, "costs", json_array());
    int64_t sessions = 0;
    int64_t refusing = 0;
    for (; row != NULL && json_integer(row, "day", 0) == day; row = row->next) {
        sessions += json_integer(row, "sessions", 0);
        refusing += json_integer(row, "refusing", 0);
        if (json_string_or(row, "currency", "")[0] != '\0') {
            cJSON *cost = json_push(costs, json_object());
            json_set_string(cost, "currency", json_string(row, "currency"));
            json_set_number(cost, "cost", json_number(row, "cost_micros", 0) / 1e6);
        }
    }
    json_set_integer(item, "sessions", sessions);
    json_set_integer(item, "refusing", refusing);
    return row;
}

static int add_sessions(struct database *database, int64_t days, cJSON *answer, struct error *error)
{
    int64_t today = clock_now_ms() / FACTS_DAY_MS;
    int64_t first_day = today - days + 1;
    int64_t backlog = 0;
    AUTO_JSON cJSON *rows = NULL;
    cJSON *refused = NULL;
    /* If the store cannot be written, what it holds is still worth showing, with the backlog. */
    store_roll_up(database, &(struct error){0});
    if (store_rollup_backlog(database, &backlog, error) < 0 ||
        store_daily_sessions(database, first_day, today, &rows, error) < 0 ||
        store_most_refused(database, first_day, today, &refused, error) < 0) {
        return -1;
    }
    json_set(answer, "refused", refused);
    json_set_integer(answer, "uncounted", backlog);
    cJSON *items = json_set(answer, "days", json_array());
    const cJSON *row = rows->child;
    for (int64_t day = first_day; day <= today; day++) {
        row = describe_day(day, row, json_push(items, json_object()));
    }
    return 0;
}

static int add_alerts(struct database *database, cJSON *answer, struct error *error)
{
    cJSON *counts = NULL;
    if (store_count_alerts(database, clock_now_ms() - 1000 * ALERT_DEFAULT_QUIET_S, &counts,
                           error) < 0) {
        return -1;
    }
    json_set(answer, "alerts", counts);
    return 0;
}

/* A root takes people and their keys to renew, so it gets the most notice. */
#define ROOT_NOTICE_MS (180 * TUF_DAY_MS)
#define CERTIFICATE_NOTICE_MS (14 * TUF_DAY_MS)
#define TOKEN_NOTICE_MS (14 * TUF_DAY_MS)

static void note(cJSON *list, const char *kind, const char *name, int64_t expires_ms,
                 int64_t notice_ms)
{
    if (expires_ms < clock_now_ms() + notice_ms) {
        cJSON *item = json_push(list, json_object());
        json_set_string(item, "kind", kind);
        json_set_string(item, "name", name);
        tuf_set_time(item, "expires", expires_ms);
    }
}

static int note_metadata(struct database *database, cJSON *list, struct error *error)
{
    AUTO_TUF_ROOTS struct tuf_roots roots = {0};
    AUTO_TUF_METADATA struct tuf_metadata targets = {0};
    AUTO_JSON cJSON *latest = NULL;
    if (store_pin_newest_root(database, &roots, error) < 0 ||
        store_latest_release(database, &latest, error) < 0) {
        return -1;
    }
    note(list, "root", NULL, tuf_roots_newest(&roots)->expires_ms, ROOT_NOTICE_MS);
    if (latest == NULL) {
        return 0;
    }
    if (tuf_metadata_parse(TUF_TARGETS, json_string_or(latest, "content", ""), &targets, error) <
        0) {
        return -1;
    }
    note(list, "release", NULL, targets.expires_ms, TUF_RENEW_WITHIN_MS);
    return 0;
}

static int note_tokens(struct database *database, cJSON *list, struct error *error)
{
    int64_t now_ms = clock_now_ms();
    AUTO_JSON cJSON *tokens = NULL;
    if (store_expiring_tokens(database, now_ms, now_ms + TOKEN_NOTICE_MS, &tokens, error) < 0) {
        return -1;
    }
    JSON_FOR (token, tokens) {
        note(list, "token", json_string(token, "name"), json_integer(token, "expires_ms", 0),
             TOKEN_NOTICE_MS);
    }
    return 0;
}

/* Adds a {kind, name, expires} for each. Tokens are listed only to an admin. */
static int expiries_list(struct request *request, cJSON *list, struct error *error)
{
    struct server *server = request->server;
    if (note_metadata(server->database, list, error) < 0) {
        return -1;
    }
    note(list, "certificate", NULL, server->identity->expires_ms, CERTIFICATE_NOTICE_MS);
    bool is_admin = text_equal(json_string(request->caller, "role"), auth_role_name(ACCESS_ADMIN));
    return is_admin ? note_tokens(server->database, list, error) : 0;
}

int handle_overview(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    int64_t days = DEFAULT_DAYS;
    if (request_number(request, "days", 1, ROLLUP_MAX_DAYS, &days, error) < 0) {
        return -1;
    }
    cJSON *answer = request_answer(request);
    if (add_devices(database, answer, error) < 0 ||
        add_sessions(database, days, answer, error) < 0 ||
        add_alerts(database, answer, error) < 0) {
        return -1;
    }
    return expiries_list(request, json_set(answer, "expiring", json_array()), error);
}
