#include "policyd/api/alerts.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/http/api.h"
#include "common/tuf/document.h"
#include "policyd/store/alerts.h"

#include <inttypes.h>
#include <string.h>

static const char *const kinds[] = {ALERT_UNSEALED, ALERT_GAP, ALERT_SESSION_FORK, ALERT_KEY_FORK,
                                    ALERT_KEY_CLONED};

/* A gap narrows as seals arrive, so it is put into words only now. */
static char *describe_gap(const cJSON *row)
{
    int64_t first = json_integer(row, "before_it", 0) + 1;
    int64_t last = json_integer(row, "sequence", 0) - 1;
    if (first == last) {
        return xasprintf("the device's seal %" PRId64 " has not arrived", first);
    }
    return xasprintf("the device's seals %" PRId64 " to %" PRId64 " have not arrived", first, last);
}

static cJSON *describe(const cJSON *row)
{
    static const char *const copied[] = {"number",   "kind",    "device", "owner",
                                         "hostname", "session", "detail"};
    static const char *const evidence[] = {"seal", "other_seal"};
    cJSON *item = json_object();
    for (size_t index = 0; index < ARRAY_LENGTH(copied); index++) {
        json_set(item, copied[index], json_copy(json_get(row, copied[index])));
    }
    if (text_equal(json_string(row, "kind"), ALERT_GAP)) {
        AUTO_FREE char *detail = describe_gap(row);
        json_set_string(item, "detail", detail);
    }
    tuf_set_time(item, "time", json_integer(row, "time_ms", 0));
    cJSON *seals = json_set(item, "seals", json_array());
    for (size_t index = 0; index < ARRAY_LENGTH(evidence); index++) {
        if (json_string(row, evidence[index]) != NULL) {
            json_push_string(seals, json_string(row, evidence[index]));
        }
    }
    return item;
}

static int read_filter(struct request *request, struct alert_filter *filter, struct error *error)
{
    int64_t quiet_s = ALERT_DEFAULT_QUIET_S;
    if (request_number(request, "quiet", 0, UINT32_MAX, &quiet_s, error) < 0) {
        return -1;
    }
    /* With 0, none is left out because another replica's clock is ahead. */
    filter->quiet_since_ms = quiet_s != 0 ? clock_now_ms() - 1000 * quiet_s : INT64_MAX;
    filter->device = json_string(request->query, "device");
    filter->kind = json_string(request->query, "kind");
    for (size_t index = 0; index < ARRAY_LENGTH(kinds); index++) {
        if (filter->kind == NULL || text_equal(filter->kind, kinds[index])) {
            return 0;
        }
    }
    return request_fail(request, 400, error, "a kind of alert is %s, %s, %s, %s or %s", kinds[0],
                        kinds[1], kinds[2], kinds[3], kinds[4]);
}

int handle_alerts(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    struct alert_filter filter = {0};
    AUTO_JSON cJSON *rows = NULL;
    AUTO_JSON cJSON *counts = NULL;
    struct list_page page;
    if (request_page(request, API_MAX_PAGE, &page, error) < 0 ||
        read_filter(request, &filter, error) < 0 ||
        store_list_alerts(database, &filter, page.after, page.limit, &rows, error) < 0 ||
        store_count_alerts(database, filter.quiet_since_ms, &counts, error) < 0) {
        return -1;
    }
    cJSON *answer = request_answer(request);
    cJSON *items = json_set(answer, "items", json_array());
    JSON_FOR (row, rows) {
        page.after = json_integer(json_push(items, describe(row)), "number", 0);
    }
    json_set(answer, "next", NULL);
    if (cJSON_GetArraySize(rows) == page.limit) {
        json_set_integer(answer, "next", page.after);
    }
    json_set_integer(answer, "running", 0);
    JSON_FOR (count, counts) {
        if (text_equal(json_string(count, "kind"), ALERT_RUNNING)) {
            json_set_integer(answer, "running", json_integer(count, "count", 0));
        }
    }
    return 0;
}

static int find_alert(struct request *request, int64_t number, cJSON **alert, struct error *error)
{
    if (store_find_alert(request->server->database, number, alert, error) < 0) {
        return -1;
    }
    return *alert != NULL ? 0
                          : request_fail(request, 404, error, "there is no alert %" PRId64, number);
}

int handle_alert_evidence(struct request *request, struct error *error)
{
    static const char *const pieces[] = {"other_head", "head", "other_seal", "seal"};
    AUTO_JSON cJSON *alert = NULL;
    int64_t number = 0;
    if (request_number(request, "number", 1, INT64_MAX, &number, error) < 0 ||
        find_alert(request, number, &alert, error) < 0) {
        return -1;
    }
    cJSON *envelopes = json_set(request_answer(request), "envelopes", json_array());
    for (size_t index = 0; index < ARRAY_LENGTH(pieces); index++) {
        const char *text = json_string(alert, pieces[index]);
        cJSON *envelope = NULL;
        if (text == NULL) {
            continue;
        }
        if (json_parse(text, strlen(text), &envelope, error) < 0) {
            return error_wrap(error, "a stored envelope");
        }
        json_push(envelopes, envelope);
    }
    return 0;
}

static int dismiss(struct request *request, struct error *error)
{
    AUTO_JSON cJSON *alert = NULL;
    int64_t number = 0;
    if (json_need_integer(request->body, "number", &number, error) < 0) {
        return request_refuse(request, 400);
    }
    if (find_alert(request, number, &alert, error) < 0) {
        return -1;
    }
    json_set_integer(request_answer(request), "number", number);
    if (json_integer(alert, "closed_ms", 0) != 0) {
        return 0;
    }
    AUTO_FREE char *subject = xasprintf("%" PRId64, number);
    if (store_close_alert(request->server->database, number, error) < 0) {
        return -1;
    }
    return request_audit(request, "alert.dismiss", subject, json_string(alert, "kind"), error);
}

int handle_dismiss_alert(struct request *request, struct error *error)
{
    return request_transact(request, dismiss, error);
}
