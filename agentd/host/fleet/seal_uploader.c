#include "agentd/host/fleet/seal_uploader.h"

#include "agentd/host/fleet/fleet_internals.h"
#include "agentd/host/fleet/receipts.h"
#include "agentd/state/queue.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/evidence/head.h"
#include "common/evidence/seal.h"

#include <unistd.h>

/* One pass over the spool. A seal that cannot be shipped stays there and holds no other up. */
struct pass {
    struct last_checkpoint *last;
    struct strings waiting;
    size_t next;
    struct error rejection; /* About the last such seal. */
    struct error setback;   /* A request that the server failed at, and may not next time. */
};

/* The server is there and takes other requests, so the pass goes on, and is repeated soon. */
static int defer(struct pass *pass, struct error *error)
{
    if (error->kind != ERROR_SERVER_FAULT) {
        return -1;
    }
    pass->setback = *error;
    error_clear(error);
    return 0;
}

struct batch {
    const char *paths[API_MAX_SEALS];
    struct seal seals[API_MAX_SEALS];
    size_t count;
};

static void batch_finish(struct batch *batch)
{
    for (size_t index = 0; index < batch->count; index++) {
        seal_finish(&batch->seals[index]);
    }
}

/* Fills half of the body's limit at most, which leaves room for escapes and one largest seal. */
static cJSON *make_batch(struct pass *pass, struct batch *batch)
{
    cJSON *request = json_object();
    cJSON *seals = json_set(request, "seals", json_array());
    size_t size = 0;
    json_set_integer(request, "since", pass->last->head.size);
    while (pass->next < pass->waiting.count && batch->count < API_MAX_SEALS &&
           size + SEAL_LIMIT <= API_SEALS_LIMIT / 2) {
        const char *path = pass->waiting.items[pass->next++];
        AUTO_BUFFER struct buffer envelope = {0};
        if (file_read(path, SEAL_LIMIT, &envelope, &pass->rejection) < 0) {
            continue;
        }
        if (seal_peek(buffer_text(&envelope), envelope.length, &batch->seals[batch->count],
                      &pass->rejection) < 0) {
            error_wrap(&pass->rejection, "%s", path);
            continue;
        }
        json_push_string(seals, envelope.data);
        batch->paths[batch->count++] = path;
        size += envelope.length;
    }
    return request;
}

static int settle(struct fleet *fleet, struct pass *pass, const char *path, const struct seal *seal,
                  const cJSON *result, bool is_due, struct error *error)
{
    const cJSON *receipt = is_due ? json_get(result, "receipt") : NULL;
    if (!json_is_true(result, "stored")) {
        error_set(&pass->rejection, "the server rejected %s: %.500s", path,
                  json_string_or(result, "error", "it gave no reason"));
    } else if (is_due && receipts_check(pass->last, receipt, seal, &pass->rejection) < 0) {
        error_wrap(&pass->rejection, "the server has not logged %s", path);
    } else if (receipts_keep(fleet, receipt, seal, error) < 0) {
        return defer(pass, error);
    } else if (unlink(path) < 0) {
        error_errno(&pass->rejection, "cannot remove %s", path);
    }
    return 0;
}

/* A server whose log has forked still gets every seal, but its receipts count for nothing. */
static int ship_batch(struct fleet *fleet, struct pass *pass, struct error *error)
{
    CLEANUP(batch_finish) struct batch batch = {0};
    AUTO_JSON cJSON *request = make_batch(pass, &batch);
    AUTO_JSON cJSON *answer = NULL;
    cJSON *results = NULL;
    if (fleet_call(fleet, &fleet->shipper, "/v1/seals", request, &answer, error) < 0 ||
        json_need_array(answer, "results", &results, error) < 0) {
        return -1;
    }
    bool is_due = receipts_are_due(fleet);
    if (is_due && receipts_advance(fleet, pass->last, answer, error) < 0) {
        if (error->kind != ERROR_LOG_CONFLICT) {
            return -1;
        }
        if (batch.count > 0) {
            error_set(&pass->rejection, "seals wait for receipts, because %s", error->message);
        }
        return 0;
    }
    for (size_t index = 0; index < batch.count; index++) {
        if (settle(fleet, pass, batch.paths[index], &batch.seals[index],
                   cJSON_GetArrayItem(results, (int)index), is_due, error) < 0) {
            return -1;
        }
    }
    return 0;
}

/* A head that is damaged or refused is dropped. */
static int ship_heads(struct fleet *fleet, char *const *paths, size_t count, struct error *error)
{
    AUTO_JSON cJSON *request = json_object();
    AUTO_JSON cJSON *answer = NULL;
    cJSON *heads = json_set(request, "heads", json_array());
    for (size_t index = 0; index < count; index++) {
        AUTO_BUFFER struct buffer envelope = {0};
        struct error damaged = {0};
        if (file_read(paths[index], HEAD_LIMIT, &envelope, &damaged) == 0) {
            json_push_string(heads, buffer_text(&envelope));
        }
    }
    if (fleet_call(fleet, &fleet->shipper, "/v1/heads", request, &answer, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < count; index++) {
        unlink(paths[index]);
    }
    return 0;
}

/* Without a readable ceiling nobody knows whether seals may leave, so they wait. */
static bool may_ship(const struct fleet *fleet)
{
    const struct policy_settings *settings = device_state_settings(&fleet->state);
    return !fleet->stopping && settings != NULL && settings->ship != POLICY_SHIP_NONE;
}

static int ship_all_heads(struct fleet *fleet, struct error *error)
{
    AUTO_STRINGS struct strings paths = {0};
    int result = queue_list(fleet->directory, QUEUE_OF_HEADS, &paths, error);
    for (size_t next = 0; result == 0 && next < paths.count && may_ship(fleet);
         next += API_MAX_SEALS) {
        size_t rest = paths.count - next;
        result = ship_heads(fleet, paths.items + next, rest < API_MAX_SEALS ? rest : API_MAX_SEALS,
                            error);
    }
    return result;
}

/* Whether to ask for the checkpoint even if no seal is waiting. */
static bool wants_checkpoint(const struct fleet *fleet, const struct last_checkpoint *last)
{
    bool connected = !fleet->first_sync_pending && !error_is_set(&fleet->state.progress.outage);
    return connected && receipts_are_due(fleet) && (fleet->log_in_doubt || last->note == NULL);
}

static int ship_all_seals(struct fleet *fleet, struct pass *pass, struct error *error)
{
    bool asks = wants_checkpoint(fleet, pass->last);
    int result = 0;
    fleet->log_in_doubt &= !asks;
    for (bool first = true;
         result == 0 && ((first && asks) || pass->next < pass->waiting.count) && may_ship(fleet);
         first = false) {
        result = ship_batch(fleet, pass, error);
    }
    fleet->log_in_doubt |= asks && result < 0;
    return result;
}

/* Fails if another try soon might do better. A rejected seal waits for the next occasion. */
static int ship_all(struct fleet *fleet, struct last_checkpoint *last)
{
    struct pass pass = {.last = last};
    struct error error = {0};
    int result = receipts_follow_break(fleet, last, &error);
    if (result == 0) {
        result = queue_list(fleet->directory, QUEUE_OF_SEALS, &pass.waiting, &error);
    }
    /* Listed after the seals and sent before them, a session's heads come before its seal. */
    if (result == 0 && ship_all_heads(fleet, &error) < 0) {
        result = defer(&pass, &error);
    }
    if (result == 0) {
        result = ship_all_seals(fleet, &pass, &error);
    }
    strings_finish(&pass.waiting);
    if (result == 0 && error_is_set(&pass.setback)) {
        error = pass.setback;
        result = -1;
    }

    const struct error *problem = result < 0 ? &error : &pass.rejection;
    struct error *slot = &fleet->state.progress.shipping;
    if (!fleet->stopping && !text_equal(problem->message, slot->message)) {
        fleet_set_problem(fleet, slot, "shipping seals", error_is_set(problem) ? problem : NULL);
        fleet_publish_progress(fleet);
    }
    return result;
}

void *seal_uploader_thread(void *context)
{
    struct fleet *fleet = context;
    AUTO_LAST_CHECKPOINT struct last_checkpoint last = {0};
    unsigned failures = 0;
    pthread_mutex_lock(&fleet->mutex);
    receipts_load(fleet, &last);
    while (!fleet->stopping) {
        fleet->shipping_wanted = false;
        failures = ship_all(fleet, &last) < 0 ? failures + 1 : 0;
        int64_t retry_ms = failures != 0 ? fleet_retry_time(failures) : 0;
        while (!fleet->stopping && !fleet->shipping_wanted && fleet_wait(fleet, retry_ms)) {
        }
    }
    pthread_mutex_unlock(&fleet->mutex);
    return NULL;
}
