#include "agentd/fleet/ship.h"

#include "agentd/fleet/spool.h"
#include "agentd/fleet/state.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/evidence/seal.h"

#include <unistd.h>

/* One pass over the spool. A seal that cannot be shipped stays there and holds no other up. */
struct pass {
    struct strings waiting;
    size_t next;
    struct error rejection; /* About the last such seal. */
};

/* Fills half of the body's limit at most, which leaves room for escapes and one largest seal. */
static cJSON *make_batch(struct pass *pass, struct strings *paths)
{
    cJSON *request = json_object();
    cJSON *seals = json_set(request, "seals", json_array());
    size_t size = 0;
    while (pass->next < pass->waiting.count && paths->count < API_MAX_SEALS &&
           size + SEAL_LIMIT <= API_SEALS_LIMIT / 2) {
        const char *path = pass->waiting.items[pass->next++];
        AUTO_BUFFER struct buffer envelope = {0};
        AUTO_SEAL struct seal seal = {0};
        if (file_read(path, SEAL_LIMIT, &envelope, &pass->rejection) < 0) {
            continue;
        }
        if (seal_peek(buffer_text(&envelope), envelope.length, &seal, &pass->rejection) < 0) {
            error_wrap(&pass->rejection, "%s", path);
            continue;
        }
        json_push_string(seals, envelope.data);
        strings_add(paths, path);
        size += envelope.length;
    }
    return request;
}

static int ship_batch(struct fleet *fleet, struct pass *pass, struct error *error)
{
    AUTO_STRINGS struct strings paths = {0};
    AUTO_JSON cJSON *request = make_batch(pass, &paths);
    AUTO_JSON cJSON *answer = NULL;
    cJSON *results = NULL;
    if (paths.count == 0) {
        return 0;
    }
    if (fleet_call(fleet, &fleet->shipper, "/v1/seals", request, &answer, error) < 0 ||
        json_need_array(answer, "results", &results, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < paths.count; index++) {
        const cJSON *result = cJSON_GetArrayItem(results, (int)index);
        if (!json_is_true(result, "stored")) {
            error_set(&pass->rejection, "the server rejected %s: %.500s", paths.items[index],
                      json_string_or(result, "error", "it gave no reason"));
        } else if (unlink(paths.items[index]) < 0) {
            error_errno(&pass->rejection, "cannot remove %s", paths.items[index]);
        }
    }
    return 0;
}

/* Without a readable ceiling nobody knows whether seals may leave, so they wait. */
static bool may_ship(const struct fleet *fleet)
{
    const struct policy_settings *settings = standing_settings(&fleet->standing);
    return !fleet->stopping && settings != NULL && settings->ship != POLICY_SHIP_NONE;
}

/* Fails if another try soon might do better. A rejected seal waits for the next occasion. */
static int ship_all(struct fleet *fleet)
{
    struct pass pass = {0};
    struct error error = {0};
    int result = spool_list(fleet->directory, &pass.waiting, &error);
    while (result == 0 && pass.next < pass.waiting.count && may_ship(fleet)) {
        result = ship_batch(fleet, &pass, &error);
    }
    strings_finish(&pass.waiting);

    const struct error *problem = result < 0 ? &error : &pass.rejection;
    struct error *slot = &fleet->standing.progress.shipping;
    if (!fleet->stopping && !text_equal(problem->message, slot->message)) {
        fleet_set_problem(fleet, slot, "shipping seals", error_is_set(problem) ? problem : NULL);
        fleet_publish_progress(fleet);
    }
    return result;
}

void *ship_thread(void *context)
{
    struct fleet *fleet = context;
    unsigned failures = 0;
    pthread_mutex_lock(&fleet->mutex);
    while (!fleet->stopping) {
        fleet->shipping_wanted = false;
        failures = ship_all(fleet) < 0 ? failures + 1 : 0;
        int64_t retry_ms = failures != 0 ? fleet_retry_time(failures) : 0;
        while (!fleet->stopping && !fleet->shipping_wanted && fleet_wait(fleet, retry_ms)) {
        }
    }
    pthread_mutex_unlock(&fleet->mutex);
    return NULL;
}
