#include "common/evidence/head.h"

#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/evidence/dsse.h"
#include "common/history/session_id.h"

#include <string.h>

int head_sign(const char *device, const char *session, const struct chain *chain,
              const struct signer *signer, struct buffer *envelope, struct error *error)
{
    char time[CLOCK_TEXT_SIZE];
    clock_format_precise(clock_now_ms(), time);
    AUTO_JSON cJSON *payload = json_object();
    json_set_integer(payload, "version", HEAD_VERSION);
    json_set_string(payload, "device", device);
    json_set_string(payload, "session", session);
    json_set_integer(payload, "events", chain->count);
    json_set_string(payload, "head", chain->head);
    json_set_string(payload, "time", time);
    AUTO_FREE char *text = json_print(payload);
    AUTO_DSSE struct dsse signed_payload = {0};
    dsse_init(&signed_payload, HEAD_PAYLOAD_TYPE, text, strlen(text));
    if (dsse_sign(&signed_payload, signer, error) < 0) {
        return -1;
    }
    /* Only a seal is judged by the certificates of its card. */
    json_release(&signed_payload.signatures[0].card);
    dsse_write(&signed_payload, envelope);
    return 0;
}

static int read_payload(const struct buffer *text, struct head *head, struct error *error)
{
    const char *hash = NULL;
    if (json_parse(buffer_text(text), text->length, &head->payload, error) < 0 ||
        json_need_version(head->payload, HEAD_VERSION, error) < 0 ||
        json_need_string(head->payload, "device", &head->device, error) < 0 ||
        json_need_string(head->payload, "session", &head->session, error) < 0 ||
        json_need_string(head->payload, "head", &hash, error) < 0 ||
        json_need_integer(head->payload, "events", &head->chain.count, error) < 0) {
        return -1;
    }
    if (!session_id_is_valid(head->session) || !hex_is_valid(hash, SHA256_HEX_SIZE - 1) ||
        head->chain.count < 1 ||
        !clock_parse(json_string_or(head->payload, "time", ""), &head->time_ms)) {
        return error_set(error, "it needs a session's id, a SHA-256, a count of events and a time");
    }
    text_copy(head->chain.head, sizeof(head->chain.head), hash);
    return 0;
}

int head_verify(const char *envelope, const struct public_key *key, struct head *head,
                struct error *error)
{
    AUTO_DSSE struct dsse parsed = {0};
    AUTO_HEAD struct head found = {0};
    if (strlen(envelope) > HEAD_LIMIT) {
        return error_set(error, "a head holds at most %d bytes", HEAD_LIMIT);
    }
    if (dsse_parse(envelope, strlen(envelope), &parsed, error) < 0) {
        return error_wrap(error, "a head is malformed");
    }
    if (!text_equal(parsed.type, HEAD_PAYLOAD_TYPE) || !dsse_names_key(&parsed, key) ||
        !dsse_verify(&parsed, key)) {
        return error_set(error, "this is not a head that the device's key has signed");
    }
    if (read_payload(&parsed.payload, &found, error) < 0) {
        return error_wrap(error, "a head is malformed");
    }
    *head = found;
    found.payload = NULL;
    return 0;
}

void head_finish(struct head *head)
{
    json_release(&head->payload);
}
