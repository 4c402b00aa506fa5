#include "policyd/api/heads.h"

#include "common/base/text.h"
#include "common/http/api.h"
#include "policyd/api/json_limits.h"
#include "policyd/store/alert_checks.h"
#include "policyd/store/group_commit.h"
#include "policyd/store/heads.h"

struct batch {
    struct database *database;
    struct strings envelopes;
    struct head heads[API_MAX_SEALS]; /* Empty where the envelope was rejected. */
};

static void batch_finish(struct batch *batch)
{
    for (size_t index = 0; index < API_MAX_SEALS; index++) {
        head_finish(&batch->heads[index]);
    }
    strings_finish(&batch->envelopes);
}

static cJSON *judge(const char *envelope, const char *device, const struct public_key *key,
                    struct head *head)
{
    struct error reason = {0};
    if (json_limits_check(envelope, &reason) == 0 &&
        head_verify(envelope, key, head, &reason) == 0 && !text_equal(head->device, device)) {
        error_set(&reason, "the head names another device");
        head_finish(head);
    }
    cJSON *result = json_object();
    json_set_bool(result, "stored", head->payload != NULL);
    if (head->payload == NULL) {
        json_set_string(result, "error", reason.message);
    }
    return result;
}

static int store_batch(void *context, struct error *error)
{
    const struct batch *batch = context;
    struct database *database = batch->database;
    for (size_t index = 0; index < batch->envelopes.count; index++) {
        const struct head *head = &batch->heads[index];
        int64_t number = 0;
        if ((head->payload != NULL &&
             store_add_head(database, head, batch->envelopes.items[index], &number, error) < 0) ||
            (number != 0 && alert_check_head(database, number, error) < 0)) {
            return -1;
        }
    }
    return 0;
}

int handle_heads(struct request *request, struct error *error)
{
    CLEANUP(batch_finish) struct batch batch = {.database = request->server->database};
    struct public_key key;
    if (json_need_strings(request->body, "heads", &batch.envelopes, error) < 0) {
        return request_refuse(request, 400);
    }
    if (batch.envelopes.count > API_MAX_SEALS) {
        return request_fail(request, 413, error, "a batch holds at most %d heads", API_MAX_SEALS);
    }
    if (public_key_from_pem(json_string_or(request->caller, "public_key", ""), &key, error) < 0) {
        return -1;
    }
    const char *device = json_string(request->caller, "id");
    cJSON *results = json_set(request_answer(request), "results", json_array());
    for (size_t index = 0; index < batch.envelopes.count; index++) {
        json_push(results, judge(batch.envelopes.items[index], device, &key, &batch.heads[index]));
    }
    return group_commit_run(request->server->intake, store_batch, &batch, error);
}
