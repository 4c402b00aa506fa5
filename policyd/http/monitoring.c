#include "policyd/http/monitoring.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/tuf/metadata.h"
#include "policyd/http/dispatcher.h"
#include "policyd/store/alerts.h"
#include "policyd/store/fleet_status.h"
#include "policyd/store/releases.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

enum { STALE_AFTER_MS = 24 * 60 * 60 * 1000 };

static const int64_t bucket_ms[] = {5, 25, 100, 500, 2500, 10000};

struct counter {
    const struct route *route; /* NULL for a path that is no route. */
    unsigned status;
    int64_t count;
};

struct metrics {
    pthread_mutex_t mutex;
    struct counter *counters;
    size_t counter_count;
    int64_t within[ARRAY_LENGTH(bucket_ms)];
    int64_t timed;
    int64_t total_ms;
};

static const struct {
    const char *name;
    const char *column;
    const char *help;
} totals[] = {
    {"chock_devices", "devices", "Devices that are enrolled and not revoked."},
    {"chock_devices_revoked", "revoked", "Devices that are revoked."},
    {"chock_devices_behind", "behind", "Devices that do not report the latest release."},
    {"chock_devices_stale", "stale", "Devices not heard from for a day."},
    {"chock_devices_troubled", "troubled", "Devices that report a problem or a failed doctor."},
    {"chock_seals", "seals", "Seals in the store."},
};

struct metrics *metrics_create(void)
{
    struct metrics *metrics = xmalloc(sizeof(*metrics));
    pthread_mutex_init(&metrics->mutex, NULL);
    return metrics;
}

void metrics_release(struct metrics **metrics)
{
    if (*metrics != NULL) {
        pthread_mutex_destroy(&(*metrics)->mutex);
        free((*metrics)->counters);
        free(STEAL(*metrics));
    }
}

static struct counter *find_counter(struct metrics *metrics, const struct request *request)
{
    for (size_t index = 0; index < metrics->counter_count; index++) {
        struct counter *counter = &metrics->counters[index];
        if (counter->route == request->route && counter->status == request->status) {
            return counter;
        }
    }
    struct counter *counter = ARRAY_PUSH(metrics->counters, metrics->counter_count);
    *counter = (struct counter){request->route, request->status, 0};
    return counter;
}

void metrics_count(struct metrics *metrics, const struct request *request)
{
    int64_t duration_ms = clock_monotonic_ms() - request->started_ms;
    pthread_mutex_lock(&metrics->mutex);
    find_counter(metrics, request)->count++;
    if (!request->was_held) {
        metrics->timed++;
        metrics->total_ms += duration_ms;
        for (size_t index = 0; index < ARRAY_LENGTH(bucket_ms); index++) {
            metrics->within[index] += duration_ms <= bucket_ms[index];
        }
    }
    pthread_mutex_unlock(&metrics->mutex);
}

static void describe(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_gauge(struct buffer *out, const char *name, const char *help, int64_t value)
{
    describe(out, name, "gauge", help);
    buffer_printf(out, "%s %" PRId64 "\n", name, value);
}

static void write_requests(struct buffer *out, const struct metrics *metrics)
{
    const char *name = "chock_requests_total";
    describe(out, name, "counter", "Requests that this replica has answered.");
    for (size_t index = 0; index < metrics->counter_count; index++) {
        const struct counter *counter = &metrics->counters[index];
        const struct route *route = counter->route;
        buffer_printf(out, "%s{method=\"%s\",route=\"%s\",status=\"%u\"} %" PRId64 "\n", name,
                      route != NULL ? route->method : "other",
                      route != NULL ? route->path : "other", counter->status, counter->count);
    }
    name = "chock_request_duration_seconds";
    describe(out, name, "histogram", "Time to answer, without the polls that were held.");
    for (size_t index = 0; index < ARRAY_LENGTH(bucket_ms); index++) {
        buffer_printf(out, "%s_bucket{le=\"%g\"} %" PRId64 "\n", name,
                      (double)bucket_ms[index] / 1000, metrics->within[index]);
    }
    buffer_printf(out, "%s_bucket{le=\"+Inf\"} %" PRId64 "\n", name, metrics->timed);
    buffer_printf(out, "%s_sum %.3f\n", name, (double)metrics->total_ms / 1000);
    buffer_printf(out, "%s_count %" PRId64 "\n", name, metrics->timed);
}

static int write_release(struct buffer *out, struct database *database, struct error *error)
{
    AUTO_JSON cJSON *release = NULL;
    AUTO_TUF_METADATA struct tuf_metadata targets = {0};
    if (store_latest_release(database, &release, error) < 0) {
        return -1;
    }
    write_gauge(out, "chock_release", "The latest release.", json_integer(release, "number", 0));
    if (release == NULL) {
        return 0;
    }
    if (tuf_metadata_parse(TUF_TARGETS, json_string_or(release, "content", ""), &targets, error) <
        0) {
        return -1;
    }
    write_gauge(out, "chock_release_expiry_timestamp_seconds", "When that release expires.",
                targets.expires_ms / 1000);
    return 0;
}

static int write_alerts(struct buffer *out, struct database *database, struct error *error)
{
    AUTO_JSON cJSON *counts = NULL;
    int64_t open = 0;
    if (store_count_alerts(database, clock_now_ms() - INT64_C(1000) * ALERT_DEFAULT_QUIET_S,
                           &counts, error) < 0) {
        return -1;
    }
    JSON_FOR (row, counts) {
        open +=
            text_equal(json_string(row, "kind"), ALERT_RUNNING) ? 0 : json_integer(row, "count", 0);
    }
    write_gauge(out, "chock_alerts", "Open alerts about the evidence of devices.", open);
    return 0;
}

int handle_metrics(struct request *request, struct error *error)
{
    struct server *server = request->server;
    struct buffer *out = &request->text;
    AUTO_JSON cJSON *row = NULL;
    if (store_totals(server->database, clock_now_ms() - STALE_AFTER_MS, &row, error) < 0 ||
        write_release(out, server->database, error) < 0 ||
        write_alerts(out, server->database, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(totals); index++) {
        write_gauge(out, totals[index].name, totals[index].help,
                    json_integer(row, totals[index].column, 0));
    }
    write_gauge(out, "chock_polls_held", "Long polls that this replica holds.",
                (int64_t)dispatcher_held_count(server->dispatcher));
    pthread_mutex_lock(&server->metrics->mutex);
    write_requests(out, server->metrics);
    pthread_mutex_unlock(&server->metrics->mutex);
    request->text_type = "text/plain; version=0.0.4; charset=utf-8";
    return 0;
}

int handle_health(struct request *request, struct error *error)
{
    (void)error;
    json_set_string(request_answer(request), "status", "ok");
    return 0;
}

int handle_ready(struct request *request, struct error *error)
{
    if (request->server->catch_up(request->server, error) < 0) {
        error->kind = ERROR_DATABASE_UNAVAILABLE;
        return -1;
    }
    json_set_string(request_answer(request), "status", "ready");
    return 0;
}
