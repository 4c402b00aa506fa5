#include "policyd/api/seals.h"

#include "common/base/text.h"
#include "common/http/api.h"
#include "policyd/api/json_limits.h"
#include "policyd/http/auth.h"
#include "policyd/log/log_reader.h"
#include "policyd/log/log_writer.h"
#include "policyd/store/devices.h"
#include "policyd/store/group_commit.h"
#include "policyd/store/seals.h"

#include <string.h>

struct batch {
    struct request *request;
    struct strings envelopes;
    struct seal seals[API_MAX_SEALS]; /* Empty where the envelope was rejected. */
    int64_t numbers[API_MAX_SEALS];
};

static void batch_finish(struct batch *batch)
{
    for (size_t index = 0; index < API_MAX_SEALS; index++) {
        seal_finish(&batch->seals[index]);
    }
    strings_finish(&batch->envelopes);
}

static cJSON *judge(const char *envelope, const char *device, const struct public_key *key,
                    struct seal *seal)
{
    struct error reason = {0};
    if (json_limits_check(envelope, &reason) == 0 &&
        seal_verify(envelope, strlen(envelope), key, seal, &reason) == 0 &&
        !text_equal(seal->device, device)) {
        error_set(&reason, "the seal names another device");
        seal_finish(seal);
    }
    cJSON *result = json_object();
    json_set_bool(result, "stored", seal->statement != NULL);
    if (seal->statement != NULL) {
        json_set_string(result, "sha256", seal->digest);
    } else {
        json_set_string(result, "error", reason.message);
    }
    return result;
}

/* The device is looked up again under the lock, so that no seal follows its revocation. */
static int store_batch(void *context, struct error *error)
{
    struct batch *batch = context;
    struct request *request = batch->request;
    struct database *database = request->server->database;
    AUTO_JSON cJSON *device = NULL;
    if (store_find_device(database, json_string(request->caller, "id"), &device, error) < 0 ||
        auth_check_not_revoked(request, device, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < batch->envelopes.count; index++) {
        const struct seal *seal = &batch->seals[index];
        if (seal->statement != NULL && store_add_seal(database, seal, batch->envelopes.items[index],
                                                      &batch->numbers[index], error) < 0) {
            return -1;
        }
    }
    return log_writer_catch_up(database, ENTRY_SEAL, error);
}

static int add_receipts(struct request *request, const struct batch *batch, int64_t since,
                        struct error *error)
{
    AUTO_LOG_READER struct log_reader reader = {0};
    if (log_reader_open_for_receipts(request->server, &reader, error) < 0 ||
        log_reader_prove_growth(&reader, since, request->answer, error) < 0) {
        return -1;
    }
    json_set_string(request->answer, "checkpoint", reader.checkpoint);
    const int64_t *number = batch->numbers;
    for (cJSON *result = json_get(request->answer, "results")->child; result != NULL;
         result = result->next, number++) {
        if (*number != 0 &&
            log_reader_receipt_of(&reader, ENTRY_SEAL, *number, result, "receipt", error) < 0) {
            return -1;
        }
    }
    return 0;
}

int handle_seals(struct request *request, struct error *error)
{
    CLEANUP(batch_finish) struct batch batch = {.request = request};
    if (json_need_strings(request->body, "seals", &batch.envelopes, error) < 0) {
        return request_refuse(request, 400);
    }
    if (batch.envelopes.count > API_MAX_SEALS) {
        return request_fail(request, 413, error, "a batch holds at most %d seals", API_MAX_SEALS);
    }
    int64_t since = json_integer(request->body, "since", 0);
    if (since < 0) {
        return request_fail(request, 400, error, "\"since\" must not be negative");
    }
    struct public_key key;
    if (public_key_from_pem(json_string_or(request->caller, "public_key", ""), &key, error) < 0) {
        return -1;
    }
    const char *device = json_string(request->caller, "id");
    cJSON *results = json_set(request_answer(request), "results", json_array());
    for (size_t index = 0; index < batch.envelopes.count; index++) {
        json_push(results, judge(batch.envelopes.items[index], device, &key, &batch.seals[index]));
    }
    if (batch.envelopes.count > 0 &&
        group_commit_run(request->server->intake, store_batch, &batch, error) < 0) {
        return -1;
    }
    return add_receipts(request, &batch, since, error);
}
