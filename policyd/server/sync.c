#include "policyd/server/sync.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/crypto/random.h"
#include "common/http/api.h"
#include "policyd/server/catalogue.h"
#include "policyd/store/devices.h"

#include <string.h>

enum {
    AGENT_LIMIT = 64,
    PROBLEM_LIMIT = 4096,
};

static int need_count(const cJSON *body, const char *key, int64_t *value, struct error *error)
{
    if (json_need_integer(body, key, value, error) < 0) {
        return -1;
    }
    return *value >= 0 ? 0 : error_set(error, "\"%s\" must not be negative", key);
}

/* Checks the request, notes the contact, and decides how long it may be held. */
static int receive_poll(struct request *request, struct error *error)
{
    const cJSON *body = request->body;
    int64_t release = 0;
    int64_t root = 0;
    int64_t wait_s = 0;
    if (need_count(body, "release", &release, error) < 0 ||
        need_count(body, "root", &root, error) < 0 ||
        need_count(body, "wait", &wait_s, error) < 0) {
        return request_refuse(request, 400);
    }
    if (strlen(json_string_or(body, "agent", "")) > AGENT_LIMIT ||
        strlen(json_string_or(body, "problem", "")) > PROBLEM_LIMIT) {
        return request_fail(request, 400, error,
                            "\"agent\" holds at most %d bytes, and \"problem\" %d", AGENT_LIMIT,
                            PROBLEM_LIMIT);
    }
    /* Polls that one release woke together would otherwise keep coming back together. */
    uint32_t hold_ms = 1000 * (uint32_t)(wait_s < API_MAX_WAIT_S ? wait_s : API_MAX_WAIT_S);
    request->hold_until_ms = clock_monotonic_ms() + hold_ms - random_below(hold_ms / 4 + 1);

    /* A full disk here must not keep a release from its devices. */
    struct error unnoted = {0};
    if (store_note_contact(request->server->database, json_string(request->caller, "id"), release,
                           json_string(body, "agent"), json_string(body, "problem"),
                           &unnoted) < 0) {
        output_warning("cannot note a device's contact: %s", unnoted.message);
    }
    return 0;
}

int handle_sync(struct request *request, struct error *error)
{
    if (!request->was_held && receive_poll(request, error) < 0) {
        return -1;
    }
    struct catalogue *catalogue = request->server->catalogue;
    AUTO_STRINGS struct strings groups = {0};
    store_device_groups(request->caller, &groups);
    char cursor[SHA256_HEX_SIZE];
    catalogue_cursor(catalogue, &groups, cursor);
    if (text_equal(json_string(request->body, "cursor"), cursor)) {
        return 0;
    }
    struct catalogue_filter filter = {
        .root = json_integer(request->body, "root", 0),
        .have = json_get(request->body, "have"),
        .groups = &groups,
    };
    cJSON *answer = request_answer(request);
    catalogue_offer(catalogue, &filter, answer);
    json_set_strings(answer, "groups", &groups);
    return 0;
}
