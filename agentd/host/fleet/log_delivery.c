#include "agentd/host/fleet/log_delivery.h"

#include "agentd/host/fleet/sink_writer.h"
#include "agentd/state/session_logs.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/evidence/piece.h"

#include <errno.h>
#include <unistd.h>

/* A managed machine keeps each user's logs apart. */
static int open_log(const struct fleet *fleet, struct sink_copy *copy, struct error *error)
{
    AUTO_STRINGS struct strings places = {0};
    logs_directories(fleet->directory, &places);
    for (size_t index = 0; index < places.count; index++) {
        AUTO_FREE char *path = logs_path(places.items[index], copy->session, NULL);
        if (file_exists(path)) {
            return sink_copy_open(copy, places.items[index], signer_public_key(fleet->signer),
                                  error);
        }
    }
    return error_set(error, "the log of session %s is gone", copy->session);
}

/* The ceiling is consulted each time, so that an upload stops as soon as it is no longer wanted. */
static enum log_delivery call_server(struct carrier *carrier, const cJSON *request, cJSON **answer,
                                     struct error *error)
{
    struct fleet *fleet = carrier->fleet;
    pthread_mutex_lock(&fleet->mutex);
    const struct policy_settings *settings = device_state_settings(&fleet->state);
    int result =
        settings != NULL && settings->ship == POLICY_SHIP_LOGS
            ? fleet_call(fleet, &carrier->worker, "/v1/sessions/log", request, answer, error)
            : error_set(error, "the ceiling no longer asks for logs");
    pthread_mutex_unlock(&fleet->mutex);
    if (result == 0) {
        return LOG_DELIVERY_DONE;
    }
    if (error->number == EEXIST) {
        return LOG_DELIVERY_HOPELESS;
    }
    return error->number == ENOENT ? LOG_DELIVERY_EARLY : LOG_DELIVERY_UNAVAILABLE;
}

static int add_piece(cJSON *request, int log, int64_t piece, struct error *error)
{
    int64_t size = lseek(log, 0, SEEK_END);
    size_t length = piece_length(size, piece);
    AUTO_FREE char *bytes = xmalloc(length + 1);
    if (length == 0 || pread(log, bytes, length, piece * PIECE_SIZE) != (ssize_t)length) {
        return error_set(error, "cannot read the part of the log that the server asks for");
    }
    AUTO_FREE char *packed = piece_pack(bytes, length);
    json_set_integer(request, "size", size);
    json_set_integer(request, "piece", piece);
    json_set_string(request, "data", packed);
    return 0;
}

/* Returns the piece that the server wants next, or -1 with the outcome if there is none to send. */
static int64_t exchange(struct carrier *carrier, const cJSON *request, enum log_delivery *outcome,
                        struct error *error)
{
    AUTO_JSON cJSON *answer = NULL;
    *outcome = call_server(carrier, request, &answer, error);
    const char *state = json_string(answer, "log");
    if (*outcome != LOG_DELIVERY_DONE || text_equal(state, "complete") ||
        text_equal(state, "expired")) {
        return -1;
    }
    int64_t wanted = json_integer(answer, "pieces", -1);
    if (wanted <= json_integer(request, "piece", -1)) {
        error_set(error, "the server has not kept the last piece of the log");
        *outcome = LOG_DELIVERY_UNAVAILABLE;
        return -1;
    }
    return wanted;
}

/* The first request has no piece, and only asks where to go on. */
static enum log_delivery upload(struct carrier *carrier, struct sink_copy *copy, const char *seal,
                                struct error *error)
{
    enum log_delivery outcome = LOG_DELIVERY_DONE;
    AUTO_JSON cJSON *request = json_object();
    json_set_string(request, "seal", seal);
    int64_t wanted = exchange(carrier, request, &outcome, error);
    if (wanted >= 0 && open_log(carrier->fleet, copy, error) < 0) {
        return LOG_DELIVERY_HOPELESS;
    }
    for (; wanted >= 0; wanted = exchange(carrier, request, &outcome, error)) {
        if (add_piece(request, copy->log, wanted, error) < 0) {
            return LOG_DELIVERY_HOPELESS;
        }
    }
    return outcome;
}

/* Each destination is tried before the log is read, so that retries during an outage are cheap. */
enum log_delivery deliver_log(struct carrier *carrier, const struct destination *destination,
                              const char *entry, struct error *error)
{
    AUTO_JSON cJSON *content = NULL;
    if (outbox_read(entry, &content, error) < 0) {
        return LOG_DELIVERY_HOPELESS;
    }
    AUTO_SINK_COPY struct sink_copy copy = SINK_COPY_INIT;
    copy.session = json_string(content, "session");
    if (destination->sink.path == NULL) {
        return upload(carrier, &copy, json_string(content, "seal"), error);
    }
    if (sink_writer_ask(carrier->sinks, &destination->sink, NULL, error) < 0) {
        return LOG_DELIVERY_UNAVAILABLE;
    }
    if (open_log(carrier->fleet, &copy, error) < 0) {
        return LOG_DELIVERY_HOPELESS;
    }
    return sink_writer_ask(carrier->sinks, &destination->sink, &copy, error) < 0
               ? LOG_DELIVERY_UNAVAILABLE
               : LOG_DELIVERY_DONE;
}
