#include "agentd/host/recorder/seal_requests.h"

#include "agentd/host/recorder/recorder.h"
#include "agentd/host/recorder/seal_ledger.h"
#include "agentd/protocol/host_messages.h"
#include "agentd/state/session_logs.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/card/level.h"
#include "common/history/session_id.h"

enum { OFFER_LIMIT = 128 << 10 };

int host_send_done(int channel, struct error *error)
{
    AUTO_JSON cJSON *done = message_body(HOST_DONE);
    return channel_send(channel, done, error);
}

/* Adds the card's signature in `offered` to a seal, which is then stored and shipped again. */
static int countersign(const struct recorder_device *device, const char *session,
                       const char *offered, struct error *error)
{
    AUTO_SEAL_LEDGER struct seal_ledger turn = {0};
    AUTO_FREE char *path = logs_path(recorder_device_logs(device), session, LOGS_SEAL);
    AUTO_BUFFER struct buffer own = {0};
    AUTO_BUFFER struct buffer envelope = {.limit = SEAL_LIMIT};
    if (seal_ledger_open(device, &turn, error) < 0 ||
        file_read(path, SEAL_LIMIT, &own, error) < 0 ||
        key_level_add_card(buffer_text(&own), offered, device->signer, &envelope, error) < 0) {
        return -1;
    }
    if (envelope.overflowed) {
        return error_set(error, "the seal has no room for another signature");
    }
    return seal_ledger_publish(device, session, &envelope, error);
}

int seal_requests_answer(int channel, const struct recorder_device *device,
                         const struct message *request, struct error *error)
{
    const char *session = json_string(request->body, "session");
    bool seals = text_equal(request->type, HOST_SEAL);
    if (!seals && !text_equal(request->type, HOST_COUNTERSIGN)) {
        return error_set(error, "chock-agentd takes no \"%s\" request; upgrade it", request->type);
    }
    if (!session_id_is_valid(session)) {
        return error_set(error, "\"session\" must be a session id");
    }
    if (seals) {
        return recorder_recover(device, session, error) < 0 ? -1 : host_send_done(channel, error);
    }
    AUTO_MESSAGE struct message offer = {0};
    if (host_send_done(channel, error) < 0 ||
        channel_expect(channel, HOST_COUNTERSIGN, OFFER_LIMIT, &offer, error) < 0 ||
        countersign(device, session, json_string_or(offer.body, "envelope", ""), error) < 0) {
        return -1;
    }
    return host_send_done(channel, error);
}
