#include "policyd/store/alert_checks.h"

#include "common/base/encoding.h"
#include "common/base/text.h"
#include "policyd/store/alerts.h"

#include <inttypes.h>

enum { INSTANCE_DIGITS = 32 };

/* Each subquery is one look into an index. */
static const char seal_findings[] =
    "SELECT number, device, session, sequence,"
    " (SELECT number FROM seals WHERE session = own.session AND number <> own.number LIMIT 1)"
    " AS twin,"
    " (SELECT number FROM seals WHERE device = own.device"
    " AND sequence BETWEEN own.sequence - 1 AND own.sequence + 1 AND number <> own.number"
    " AND (sequence = own.sequence OR (sequence > own.sequence AND previous <> own.sha256)"
    " OR (sequence < own.sequence AND sha256 <> own.previous)) LIMIT 1) AS rival,"
    " (SELECT number FROM heads WHERE session = own.session AND device = own.device"
    " AND events >= own.events AND head <> own.head LIMIT 1) AS overrun,"
    " (SELECT MAX(sequence) FROM seals WHERE device = own.device AND sequence < own.sequence)"
    " AS before_it,"
    " (SELECT number FROM alerts WHERE device = own.device AND kind = '" ALERT_UNSEALED "'"
    " AND subject = own.session AND closed_ms IS NULL) AS sealed,"
    " (SELECT number FROM alerts WHERE device = own.device AND kind = '" ALERT_GAP "'"
    " AND subject = CAST(own.sequence + 1 AS TEXT) AND closed_ms IS NULL) AS filled"
    " FROM seals own WHERE number BETWEEN $1 AND $2 ORDER BY number";

/* The `|| ''` keeps a planner from walking all of the device's seals. */
static const char head_findings[] =
    "SELECT own.number AS number, own.device AS device, own.session AS session,"
    " own.events AS events, seals.number AS seal,"
    " CASE WHEN own.events >= seals.events AND own.head <> seals.head THEN seals.number END"
    " AS overrun,"
    " (SELECT number FROM heads WHERE session = own.session AND device = own.device"
    " AND events = own.events AND number <> own.number LIMIT 1) AS rival"
    " FROM heads own LEFT JOIN seals ON seals.session = own.session"
    " AND seals.device || '' = own.device WHERE own.number = $1 LIMIT 1";

static const char overrun_detail[] = "a signed head goes further than the session's seal, so the "
                                     "log was cut or rewritten before it was sealed";

static struct alert about_session(const cJSON *row, const char *kind, const char *detail)
{
    const char *session = json_string(row, "session");
    return (struct alert){.kind = kind,
                          .device = json_string(row, "device"),
                          .subject = session,
                          .session = session,
                          .detail = detail};
}

/* A key in two places goes on disagreeing with itself, which is one finding and not many. */
static int raise_once(struct database *database, const struct alert *alert, struct error *error)
{
    bool open = false;
    if (store_has_open_alert(database, alert->device, alert->kind, &open, error) < 0) {
        return -1;
    }
    return open ? 0 : store_raise_alert(database, alert, error);
}

static int check_session(struct database *database, const cJSON *row, struct error *error)
{
    int64_t twin = json_integer(row, "twin", 0);
    int64_t overrun = json_integer(row, "overrun", 0);
    struct alert alert =
        about_session(row, ALERT_SESSION_FORK,
                      twin != 0 ? "the session has two different seals" : overrun_detail);
    alert.seals[0] = json_integer(row, "number", 0);
    alert.seals[1] = twin;
    alert.heads[0] = overrun;
    return twin != 0 || overrun != 0 ? store_raise_alert(database, &alert, error) : 0;
}

static int check_sequence(struct database *database, const cJSON *row, struct error *error)
{
    int64_t sequence = json_integer(row, "sequence", 0);
    int64_t rival = json_integer(row, "rival", 0);
    bool follows_gap = json_integer(row, "before_it", 0) < sequence - 1;
    if (!follows_gap && rival == 0) {
        return 0;
    }
    AUTO_FREE char *subject = xasprintf("%" PRId64, sequence);
    AUTO_FREE char *detail = xasprintf("the device's key has signed two histories, which differ at "
                                       "seal %s: it was copied, or the machine was rolled back",
                                       subject);
    struct alert gap = about_session(row, ALERT_GAP, NULL);
    gap.subject = subject;
    gap.seals[0] = json_integer(row, "number", 0);
    struct alert fork = gap;
    fork.kind = ALERT_KEY_FORK;
    fork.detail = detail;
    fork.seals[1] = rival;
    if (follows_gap && store_raise_alert(database, &gap, error) < 0) {
        return -1;
    }
    return rival != 0 ? raise_once(database, &fork, error) : 0;
}

static int close_if_named(struct database *database, const cJSON *row, const char *key,
                          struct error *error)
{
    int64_t number = json_integer(row, key, 0);
    return number != 0 ? store_close_alert(database, number, error) : 0;
}

int alert_check_seals(struct database *database, int64_t first, int64_t last, struct error *error)
{
    AUTO_JSON cJSON *rows = NULL;
    if (database_rows(database, seal_findings, SQL_VALUES(SQL_INTEGER(first), SQL_INTEGER(last)),
                      &rows, error) < 0) {
        return -1;
    }
    JSON_FOR (row, rows) {
        if (check_session(database, row, error) < 0 || check_sequence(database, row, error) < 0 ||
            close_if_named(database, row, "sealed", error) < 0 ||
            close_if_named(database, row, "filled", error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int await_seal(struct database *database, const cJSON *row, struct error *error)
{
    AUTO_FREE char *detail =
        xasprintf("the session started and has no seal; its last head is of event %" PRId64,
                  json_integer(row, "events", 0));
    struct alert alert = about_session(row, ALERT_UNSEALED, detail);
    alert.heads[0] = json_integer(row, "number", 0);
    return store_renew_alert(database, &alert, error) < 0
               ? -1
               : store_raise_alert(database, &alert, error);
}

int alert_check_head(struct database *database, int64_t number, struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (database_row(database, head_findings, SQL_VALUES(SQL_INTEGER(number)), &row, error) < 0 ||
        (json_integer(row, "seal", 0) == 0 && await_seal(database, row, error) < 0)) {
        return -1;
    }
    int64_t rival = json_integer(row, "rival", 0);
    int64_t overrun = json_integer(row, "overrun", 0);
    struct alert alert =
        about_session(row, ALERT_SESSION_FORK,
                      rival != 0 ? "two signed heads differ at the same event" : overrun_detail);
    alert.heads[0] = number;
    alert.heads[1] = rival;
    alert.seals[0] = overrun;
    return rival != 0 || overrun != 0 ? store_raise_alert(database, &alert, error) : 0;
}

int alert_note_missed_head(struct database *database, const struct seal *seal, int64_t seal_number,
                           int64_t head_number, struct error *error)
{
    struct alert alert = {
        .kind = ALERT_SESSION_FORK,
        .device = seal->device,
        .subject = seal->session,
        .session = seal->session,
        .detail = "the shipped log does not pass through a signed head, so it was rewritten",
        .seals[0] = seal_number,
        .heads[0] = head_number,
    };
    return store_raise_alert(database, &alert, error);
}

static int raise_clone(struct database *database, const struct host_instance *instance,
                       const cJSON *later, struct error *error)
{
    AUTO_FREE char *detail = xasprintf(
        "two copies of chock-agentd run with the device's key at once, seen from %s and from %s",
        instance->peer, json_string_or(later, "peer", "?"));
    struct alert alert = {.kind = ALERT_KEY_CLONED,
                          .device = instance->device,
                          .subject = json_string(later, "instance"),
                          .detail = detail};
    if (database_begin(database, error) < 0) {
        return -1;
    }
    return database_end(database, raise_once(database, &alert, error), error);
}

/*
 * A poll that a host wrote before its successor started may arrive late, and a clock may be set
 * back between the two. In both cases `now_ms` is before the successor's start, which is harmless.
 */
int alert_check_instance(struct database *database, const struct host_instance *instance,
                         struct error *error)
{
    AUTO_JSON cJSON *known = NULL;
    if (instance->id == NULL || !hex_is_valid(instance->id, INSTANCE_DIGITS)) {
        return 0;
    }
    if (database_row(database, "SELECT instance, started_ms, peer FROM instances WHERE device = $1",
                     SQL_VALUES(SQL_TEXT(instance->device)), &known, error) < 0) {
        return -1;
    }
    int64_t known_ms = json_integer(known, "started_ms", 0);
    if (text_equal(instance->id, json_string(known, "instance"))) {
        return 0;
    }
    if (instance->started_ms < known_ms && instance->now_ms > known_ms) {
        return raise_clone(database, instance, known, error);
    }
    return database_run_lazily(
        database,
        "INSERT INTO instances (device, started_ms, peer, instance) VALUES ($1, $2, $3, $4)"
        " ON CONFLICT (device) DO UPDATE SET started_ms = $2, peer = $3, instance = $4",
        SQL_VALUES(SQL_TEXT(instance->device), SQL_INTEGER(instance->started_ms),
                   SQL_TEXT(instance->peer), SQL_TEXT(instance->id)),
        error);
}
