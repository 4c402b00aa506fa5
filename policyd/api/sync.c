#include "policyd/api/sync.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/crypto/random.h"
#include "common/http/api.h"
#include "policyd/http/auth.h"
#include "policyd/http/diagnostics.h"
#include "policyd/releases/cache_sync.h"
#include "policyd/releases/repository_cache.h"
#include "policyd/store/alert_checks.h"
#include "policyd/store/devices.h"

#include <string.h>

enum {
    VERSION_LIMIT = 64,
    PROBLEM_LIMIT = 4096,
    KNOWS_DEFAULT_GROUP = 2, /* A device that reads this format applies it unasked. */
};

static int need_count(const cJSON *body, const char *key, int64_t *value, struct error *error)
{
    if (json_need_integer(body, key, value, error) < 0) {
        return -1;
    }
    return *value >= 0 ? 0 : error_set(error, "\"%s\" must not be negative", key);
}

static int read_text(const cJSON *body, const char *key, size_t limit, const char **value,
                     struct error *error)
{
    *value = json_string(body, key);
    if (*value != NULL && strlen(*value) > limit) {
        return error_set(error, "\"%s\" holds at most %zu bytes", key, limit);
    }
    return 0;
}

static int read_report(const cJSON *body, struct device_report *report, struct error *error)
{
    if (need_count(body, "release", &report->release, error) < 0 ||
        (json_get(body, "reads") != NULL && need_count(body, "reads", &report->reads, error) < 0) ||
        read_text(body, "agent", VERSION_LIMIT, &report->version, error) < 0 ||
        read_text(body, "problem", PROBLEM_LIMIT, &report->problem, error) < 0) {
        return -1;
    }
    return read_text(body, "doctor", PROBLEM_LIMIT, &report->doctor, error);
}

/* Checks the request, notes the contact, and decides how long it may be held. */
static int receive_poll(struct request *request, struct error *error)
{
    const cJSON *body = request->body;
    struct device_report report = {0};
    int64_t root = 0;
    int64_t wait_s = 0;
    if (read_report(body, &report, error) < 0 || need_count(body, "root", &root, error) < 0 ||
        need_count(body, "wait", &wait_s, error) < 0) {
        return request_refuse(request, 400);
    }
    /* Polls that one release woke together would otherwise keep coming back together. */
    uint32_t hold_ms = 1000 * (uint32_t)(wait_s < API_MAX_WAIT_S ? wait_s : API_MAX_WAIT_S);
    request->hold_until_ms = clock_monotonic_ms() + hold_ms - random_below(hold_ms / 4 + 1);

    /* A full disk here must not keep a release from its devices. */
    struct error unnoted = {0};
    struct host_instance instance = {
        json_string(request->caller, "id"), request->peer, json_string(body, "instance"),
        json_integer(body, "started_ms", 0), json_integer(body, "now_ms", 0)};
    if (store_note_contact(request->server->database, instance.device, &report, &unnoted) < 0 ||
        alert_check_instance(request->server->database, &instance, &unnoted) < 0) {
        diagnostic(LEVEL_WARNING, "failure", NULL, "cannot note a device's contact: %s",
                   unnoted.message);
    }
    return 0;
}

/* Also brings the caller's row up to date. */
static bool is_current(struct request *request)
{
    cache_sync_refresh_device(request->server->cache_sync, &request->caller);
    AUTO_STRINGS struct strings groups = {0};
    store_device_groups(request->caller, &groups);
    char cursor[SHA256_HEX_SIZE];
    repository_cache_cursor(request->server->cache, &groups, cursor);
    return text_equal(json_string(request->body, "cursor"), cursor);
}

int handle_sync(struct request *request, struct error *error)
{
    /* An unknown cursor may come from a replica that is ahead, and must not be met with a rollback.
     */
    if (!request->was_held &&
        (receive_poll(request, error) < 0 ||
         (!is_current(request) && cache_sync_catch_up(request->server, error) < 0))) {
        return -1;
    }
    bool current = is_current(request);
    if (auth_check_not_revoked(request, request->caller, error) < 0) {
        return -1;
    }
    if (current) {
        return 0;
    }
    struct repository_cache *cache = request->server->cache;
    AUTO_STRINGS struct strings groups = {0};
    store_device_groups(request->caller, &groups);
    struct repository_cache_filter filter = {
        .root = json_integer(request->body, "root", 0),
        .have = json_get(request->body, "have"),
        .groups = &groups,
        .must_be_told_default = json_integer(request->body, "reads", 0) < KNOWS_DEFAULT_GROUP,
    };
    request->text_type = "application/json";
    buffer_append_byte(&request->text, '{');
    repository_cache_write_offer(cache, &filter, &request->text);
    buffer_append_text(&request->text, "}\n");
    return 0;
}
