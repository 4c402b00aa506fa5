#include "policyd/api/retention.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "policyd/http/diagnostics.h"
#include "policyd/store/settings.h"
#include "policyd/store/shipped_logs.h"

#include <inttypes.h>
#include <poll.h>

#define SETTING "keep_logs"
#define FOREVER "forever"

enum {
    IDLE_MS = 2000,
    BUSY_MS = 10, /* Between transactions, so that other writers get their turn. */
};

/* Logs that arrived before this time are due. */
static int find_cutoff(const char *keep, int64_t *cutoff_ms, struct error *error)
{
    int64_t now_ms = clock_now_ms();
    int64_t keep_ms = now_ms;
    if (keep != NULL && !text_equal(keep, FOREVER) &&
        (!clock_parse_duration(keep, &keep_ms) || keep_ms == 0)) {
        return error_set(error, "logs are kept for a time such as 90d, or " FOREVER ", not '%.64s'",
                         keep);
    }
    *cutoff_ms = keep_ms < now_ms ? now_ms - keep_ms : 0;
    return 0;
}

int handle_retention(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    AUTO_FREE char *keep = NULL;
    int64_t count = 0;
    if (store_get_setting(database, SETTING, &keep, error) < 0 ||
        store_count_logs(database, INT64_MAX, &count, error) < 0) {
        return -1;
    }
    cJSON *answer = request_answer(request);
    json_set_string(answer, "keep", keep != NULL ? keep : FOREVER);
    json_set_integer(answer, "logs", count);
    return 0;
}

static int set_retention(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    const char *keep = NULL;
    int64_t cutoff_ms = 0;
    int64_t due = 0;
    if (json_need_string(request->body, "keep", &keep, error) < 0 ||
        find_cutoff(keep, &cutoff_ms, error) < 0) {
        return request_refuse(request, 400);
    }
    if (cutoff_ms > 0 && store_count_logs(database, cutoff_ms, &due, error) < 0) {
        return -1;
    }
    if (due > 0 && !json_is_true(request->body, "delete")) {
        return request_fail(request, 409, error, "keeping logs for %s deletes %" PRId64 " at once",
                            keep, due);
    }
    if (store_set_setting(database, SETTING, keep, error) < 0) {
        return -1;
    }
    return request_audit(request, "retention.set", keep, NULL, error);
}

int handle_set_retention(struct request *request, struct error *error)
{
    return request_transact(request, set_retention, error) < 0 ? -1
                                                               : handle_retention(request, error);
}

/* Returns 1 if there may be more to do. */
static int delete_some(struct database *database, struct error *error)
{
    AUTO_FREE char *keep = NULL;
    int64_t cutoff_ms = 0;
    if (store_get_setting(database, SETTING, &keep, error) < 0 ||
        find_cutoff(keep, &cutoff_ms, error) < 0) {
        return -1;
    }
    return store_expire_logs(database, cutoff_ms, error);
}

void *retention_run(void *context)
{
    struct server *server = context;
    struct pollfd stop = {.fd = server->retention.stop, .events = POLLIN};
    for (int result = 0; poll(&stop, 1, result > 0 ? BUSY_MS : IDLE_MS) <= 0;) {
        struct error error = {0};
        bool was_failing = result < 0;
        result = delete_some(server->database, &error);
        if (result < 0 && !was_failing) {
            diagnostic(LEVEL_ERROR, "failure", NULL, "cannot delete old logs: %s", error.message);
        }
    }
    return NULL;
}
