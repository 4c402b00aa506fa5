/* `chock usage`: the tokens and cost that this project's logs record. */
#include "agentd/cli/commands.h"

#include "agentd/session/workspace/project.h"
#include "agentd/state/session_list.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/cli/table.h"
#include "common/evidence/events.h"
#include "common/evidence/log.h"

#include <fcntl.h>

static const struct cli_option options[] = {
    {.name = "since", .value = "AGE", .help = "only turns this recent, such as 12h or 7d"},
    {.name = "json", .help = "print JSON"},
    {0},
};

static const char *const counters[] = {"input_tokens", "output_tokens", "cache_read_tokens",
                                       "cache_write_tokens"};

/* Rows are JSON objects: the fields that tell them apart, then the sums. */
struct report {
    cJSON *sessions; /* One row for each session, model and currency. */
    cJSON *models;
    cJSON *totals; /* One row for each currency. */
    int64_t since_ms;
    const char *session; /* The one being read. */
    cJSON *session_rows;
};

static void report_finish(struct report *report)
{
    json_release(&report->sessions);
    json_release(&report->models);
    json_release(&report->totals);
    json_release(&report->session_rows);
}

static cJSON *row_for(cJSON *rows, const cJSON *turn, const char *const *keys)
{
    cJSON *row = NULL;
    JSON_EACH (row, rows) {
        const char *const *key = keys;
        while (*key != NULL && text_equal(json_string(row, *key), json_string_or(turn, *key, ""))) {
            key++;
        }
        if (*key == NULL) {
            return row;
        }
    }
    row = json_push(rows, json_object());
    for (; *keys != NULL; keys++) {
        json_set_string(row, *keys, json_string_or(turn, *keys, ""));
    }
    return row;
}

static void increase(cJSON *row, const char *key, double amount)
{
    json_set_number(row, key, json_number(row, key, 0) + amount);
}

/* One turn without a price leaves "cost" null; "known_cost" is then a lower bound. */
static void add_turn(cJSON *row, const cJSON *turn)
{
    double cost = json_number(turn, "cost", -1);
    increase(row, "turns", 1);
    for (size_t index = 0; index < ARRAY_LENGTH(counters); index++) {
        increase(row, counters[index], (double)json_integer(turn, counters[index], 0));
    }
    increase(row, "unpriced_turns", cost < 0);
    increase(row, "known_cost", cost < 0 ? 0 : cost);
    bool is_known = json_integer(row, "unpriced_turns", 0) == 0;
    json_set(row, "cost", is_known ? json_copy(json_get(row, "known_cost")) : NULL);
}

static int visit(void *context, const cJSON *event, struct error *error)
{
    static const char *const by_model[] = {"provider", "model", "currency", NULL};
    static const char *const by_currency[] = {"currency", NULL};
    (void)error;
    struct report *report = context;
    int64_t time_ms = 0;
    if (!text_equal(json_string(event, "type"), EVENT_TURN) ||
        (clock_parse(json_string_or(event, "ts", ""), &time_ms) && time_ms < report->since_ms)) {
        return 0;
    }
    cJSON *row = row_for(report->session_rows, event, by_model);
    json_set_string(row, "session", report->session);
    add_turn(row, event);
    add_turn(row_for(report->models, event, by_model), event);
    add_turn(row_for(report->totals, event, by_currency), event);
    return 0;
}

static int read_session(struct report *report, const struct session_record *record,
                        struct error *error)
{
    AUTO_CLOSE int fd = open(record->log_path, O_RDONLY | O_CLOEXEC);
    struct log_scan scan = {.visit = visit, .context = report};
    report->session = record->id;
    if (fd < 0) {
        return error_errno(error, "cannot read %s", record->log_path);
    }
    if (log_scan(fd, &scan, error) < 0) {
        return error_wrap(error, "%s", record->log_path);
    }
    if (scan.verdict.kind != VERDICT_INTACT && record->status != SESSION_RUNNING) {
        output_warning("session %s is counted only up to a fault in its log: %s", record->id,
                       scan.verdict.reason.message);
    }
    while (report->session_rows->child != NULL) {
        json_push(report->sessions, cJSON_DetachItemFromArray(report->session_rows, 0));
    }
    return 0;
}

static void add_cost(struct table *table, const cJSON *row)
{
    int64_t unpriced = json_integer(row, "unpriced_turns", 0);
    if (unpriced == json_integer(row, "turns", 0)) {
        table_add(table, "unknown");
    } else {
        table_add(table, "%.4f %s%s", json_number(row, "known_cost", 0),
                  json_string(row, "currency"), unpriced > 0 ? " + unknown" : "");
    }
}

static void add_rows(struct table *table, const cJSON *rows)
{
    JSON_FOR (row, rows) {
        table_add(table, "%s", json_string_or(row, "session", "all"));
        table_add(table, "%s", json_string_or(row, "provider", "all"));
        table_add(table, "%s", json_string_or(row, "model", "all"));
        table_add(table, "%.0f", json_number(row, "turns", 0));
        for (size_t index = 0; index < ARRAY_LENGTH(counters); index++) {
            table_add(table, "%.0f", json_number(row, counters[index], 0));
        }
        add_cost(table, row);
    }
}

static void print_table(const struct report *report)
{
    AUTO_TABLE struct table table = {0};
    table_init(&table, (const char *const[]){"SESSION", "PROVIDER", "MODEL", "TURNS", "INPUT",
                                             "OUTPUT", "CACHE READ", "CACHE WRITE", "COST", NULL});
    add_rows(&table, report->sessions);
    add_rows(&table, report->models);
    if (cJSON_GetArraySize(report->models) > 1) {
        add_rows(&table, report->totals);
    }
    table_print(&table);
}

static int run_usage(const struct cli_call *call, struct error *error)
{
    enum { STATUS_USAGE = 2 };
    AUTO_HOST_PLACE struct host_place place = {0};
    AUTO_FREE char *root = NULL;
    AUTO_SESSION_RECORDS struct session_records records = {0};
    const char *since = cli_value(call, "since");
    int64_t age_ms = clock_now_ms();
    if (since != NULL && !clock_parse_duration(since, &age_ms)) {
        error_set(error, "--since must be a whole number and one of s, m, h, d and w, such as 7d");
        return STATUS_USAGE;
    }
    if (host_place_find(&place, error) < 0 || project_find_root(".", &root, error) < 0 ||
        host_list_sessions(&place, root, &records, error) < 0) {
        return -1;
    }
    CLEANUP(report_finish)
    struct report report = {
        .sessions = json_array(),
        .models = json_array(),
        .totals = json_array(),
        .since_ms = clock_now_ms() - age_ms,
        .session_rows = json_array(),
    };
    for (size_t index = 0; index < records.count; index++) {
        if (read_session(&report, &records.items[index], error) < 0) {
            return -1;
        }
    }
    if (cli_flag(call, "json")) {
        AUTO_JSON cJSON *object = json_object();
        json_set(object, "sessions", STEAL(report.sessions));
        json_set(object, "models", STEAL(report.models));
        json_set(object, "totals", STEAL(report.totals));
        output_json(object);
    } else if (report.sessions->child != NULL) {
        print_table(&report);
    } else {
        output_note("no session of the project at %s has used a model%s", root,
                    since != NULL ? " in that time" : "");
    }
    return 0;
}

const struct cli_command usage_command = {
    .name = "usage",
    .summary = "total this project's tokens and cost, by session and model",
    .details = "A turn of a model that had no price has an unknown cost, which is not zero.",
    .options = options,
    .activity = "reading the logs",
    .run = run_usage,
};
