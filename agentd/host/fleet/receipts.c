#include "agentd/host/fleet/receipts.h"

#include "agentd/state/queue.h"
#include "agentd/state/session_logs.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/bundle/bundle.h"
#include "common/tlog/receipt.h"

#include <errno.h>

enum { RECEIPT_VERSION = 1 };

void receipts_load(struct fleet *fleet, struct last_checkpoint *last)
{
    AUTO_FREE char *path = path_join(fleet->directory, RECEIPTS_MEMORY_FILE);
    struct error error = {0};
    if (last_checkpoint_load(path, last, &error) < 0) {
        fleet_report(fleet, "forgetting the log's last checkpoint: %s", error.message);
    }
}

/* Sessions start under the fleet's mutex, so they must not wait for this disk. */
static int save(struct fleet *fleet, const struct last_checkpoint *last, struct error *error)
{
    AUTO_FREE char *path = path_join(fleet->directory, RECEIPTS_MEMORY_FILE);
    pthread_mutex_unlock(&fleet->mutex);
    int result = last_checkpoint_save(path, last, error);
    pthread_mutex_lock(&fleet->mutex);
    return result;
}

bool receipts_are_due(const struct fleet *fleet)
{
    return log_config_of(&fleet->state.trusted.release.targets) != NULL;
}

/* A seal without a receipt is either waiting already, or was never meant to leave. */
static int queue_again(const char *directory, const char *place, struct error *error)
{
    AUTO_STRINGS struct strings sessions = {0};
    if (logs_list(place, &sessions, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < sessions.count; index++) {
        AUTO_FREE char *receipt = logs_path(place, sessions.items[index], LOGS_RECEIPT);
        AUTO_FREE char *path = logs_path(place, sessions.items[index], LOGS_SEAL);
        AUTO_BUFFER struct buffer envelope = {0};
        AUTO_SEAL struct seal seal = {0};
        struct error damaged = {0};
        if (file_exists(receipt) && file_read(path, SEAL_LIMIT, &envelope, &damaged) == 0 &&
            seal_peek(buffer_text(&envelope), envelope.length, &seal, &damaged) == 0 &&
            queue_add_signed(directory, QUEUE_OF_SEALS, seal.sequence, envelope.data,
                             envelope.length, error) < 0) {
            return -1;
        }
    }
    return 0;
}

int receipts_follow_break(struct fleet *fleet, struct last_checkpoint *last, struct error *error)
{
    if (!receipts_are_due(fleet) ||
        !last_checkpoint_is_behind(last, &fleet->state.trusted.release)) {
        return 0;
    }
    AUTO_STRINGS struct strings places = {0};
    int result = 0;
    pthread_mutex_unlock(&fleet->mutex);
    logs_directories(fleet->directory, &places);
    for (size_t index = 0; result == 0 && index < places.count; index++) {
        result = queue_again(fleet->directory, places.items[index], error);
    }
    pthread_mutex_lock(&fleet->mutex);
    if (result < 0) {
        return -1;
    }
    last_checkpoint_follow(last, &fleet->state.trusted.release);
    fleet_report(fleet, "an administrator has accepted a break in the server's log");
    return save(fleet, last, error);
}

int receipts_advance(struct fleet *fleet, struct last_checkpoint *last, const cJSON *answer,
                     struct error *error)
{
    struct error *slot = &fleet->state.progress.log;
    int64_t size = last->head.size;
    bool had_note = last->note != NULL;
    int result = last_checkpoint_advance(last, &fleet->state.trusted.release, answer, error);
    if (result < 0 && error->kind != ERROR_LOG_CONFLICT) {
        return -1;
    }
    struct error unsaved = {0};
    if ((result < 0 || !had_note || last->head.size != size) && save(fleet, last, &unsaved) < 0) {
        fleet_report(fleet, "%s", unsaved.message);
    }
    if (!text_equal(slot->message, result < 0 ? error->message : "")) {
        fleet_set_problem(fleet, slot, "checking the server's log", result < 0 ? error : NULL);
        fleet_publish_progress(fleet);
    }
    return result;
}

int receipts_check(const struct last_checkpoint *last, const cJSON *receipt,
                   const struct seal *seal, struct error *error)
{
    AUTO_ENTRY struct log_entry entry = {0};
    if (!text_equal(json_string(receipt, "checkpoint"), last->note)) {
        return error_set(error, "there is no receipt under the server's checkpoint");
    }
    if (receipt_open(receipt, &last->head, &entry, error) < 0) {
        return -1;
    }
    return entry_matches(&entry, ENTRY_SEAL, "sha256", seal->digest)
               ? 0
               : error_set(error, "the receipt is for something else");
}

static int store(struct fleet *fleet, const struct seal *seal, const char *name, const cJSON *value,
                 struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    json_write(&text, value);
    buffer_append_byte(&text, '\n');
    pthread_mutex_unlock(&fleet->mutex);
    int result = logs_store(fleet->directory, seal->session, name, &text, error);
    pthread_mutex_lock(&fleet->mutex);
    return result;
}

static int check_bundle(const struct fleet *fleet, const cJSON *bundle, const struct seal *seal,
                        struct error *error)
{
    AUTO_TUF_ROOTS struct tuf_roots roots = {0};
    AUTO_ATTESTATION struct attestation attestation = {0};
    if (tuf_roots_pin(&roots, fleet->state.enrolled.root, error) < 0 ||
        bundle_verify(bundle, &roots, &attestation, error) < 0) {
        return -1;
    }
    return text_equal(attestation.seal.digest, seal->digest)
               ? 0
               : error_set(error, "it is another seal's");
}

static int keep_bundle(struct fleet *fleet, const struct seal *seal, struct error *error)
{
    AUTO_JSON cJSON *request = json_object();
    AUTO_JSON cJSON *answer = NULL;
    json_set_string(request, "session", seal->session);
    json_set_string(request, "seal", seal->digest);
    int result = fleet_call(fleet, &fleet->shipper, "/v1/bundle", request, &answer, error);
    if (result < 0 && error->number != ENOENT && error->number != EEXIST) {
        return -1;
    }
    const cJSON *bundle = json_get(answer, "bundle");
    if (result < 0 || check_bundle(fleet, bundle, seal, error) < 0) {
        fleet_report(fleet, "session %s gets no bundle: %s", seal->session, error->message);
        error_clear(error);
        return 0;
    }
    return store(fleet, seal, LOGS_BUNDLE, bundle, error);
}

int receipts_keep(struct fleet *fleet, const cJSON *receipt, const struct seal *seal,
                  struct error *error)
{
    if (receipt != NULL) {
        AUTO_JSON cJSON *stored = json_copy(receipt);
        json_set_integer(stored, "version", RECEIPT_VERSION);
        if (store(fleet, seal, LOGS_RECEIPT, stored, error) < 0) {
            return -1;
        }
    }
    bool applied =
        seal->commits.count > 0 || cJSON_GetArraySize(json_get(seal->predicate, "applies")) > 0;
    return applied ? keep_bundle(fleet, seal, error) : 0;
}
