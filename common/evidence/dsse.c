#include "common/evidence/dsse.h"

#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/crypto/ssh.h"

#include <stdlib.h>
#include <string.h>

/* The pre-authentication encoding, which is what gets signed. */
static void encode_message(const struct dsse *envelope, struct buffer *out)
{
    buffer_printf(out, "DSSEv1 %zu %s %zu ", strlen(envelope->type), envelope->type,
                  envelope->payload.length);
    buffer_append(out, buffer_text(&envelope->payload), envelope->payload.length);
}

void dsse_init(struct dsse *envelope, const char *type, const char *payload, size_t length)
{
    *envelope = (struct dsse){.type = xstrdup(type)};
    buffer_append(&envelope->payload, payload, length);
}

static struct dsse_signature *add_signature(struct dsse *envelope, struct error *error)
{
    if (envelope->signature_count == DSSE_MAX_SIGNATURES) {
        error_set(error, "an envelope holds at most %d signatures", DSSE_MAX_SIGNATURES);
        return NULL;
    }
    return &envelope->signatures[envelope->signature_count++];
}

int dsse_sign(struct dsse *envelope, const struct signer *signer, struct error *error)
{
    AUTO_BUFFER struct buffer message = {0};
    AUTO_BUFFER struct buffer bytes = {0};
    encode_message(envelope, &message);
    if (signer_sign(signer, message.data, message.length, &bytes, error) < 0) {
        return -1;
    }
    struct dsse_signature *signature = add_signature(envelope, error);
    if (signature == NULL) {
        return -1;
    }
    /* Verifiers such as cosign skip a signature that has any other hint. */
    signature->key_id = ssh_fingerprint(signer_public_key(signer));
    buffer_append(&signature->bytes, bytes.data, bytes.length);
    const struct signer_backend *card = signer_backend(signer);
    if (card != NULL) {
        AUTO_FREE char *pem = public_key_to_pem(&card->key);
        signature->card = json_object();
        json_set_string(signature->card, "key", pem);
        json_set_strings(signature->card, "attestation", &card->attestation);
    }
    return 0;
}

static void set_base64(cJSON *object, const char *key, const struct buffer *bytes)
{
    AUTO_FREE char *encoded = base64_encode(buffer_text(bytes), bytes->length, BASE64_STANDARD);
    json_set_string(object, key, encoded);
}

void dsse_write(const struct dsse *envelope, struct buffer *out)
{
    AUTO_JSON cJSON *object = json_object();
    json_set_string(object, "payloadType", envelope->type);
    set_base64(object, "payload", &envelope->payload);
    cJSON *signatures = json_set(object, "signatures", json_array());
    for (size_t index = 0; index < envelope->signature_count; index++) {
        cJSON *signature = json_push(signatures, json_object());
        json_set_string(signature, "keyid", envelope->signatures[index].key_id);
        set_base64(signature, "sig", &envelope->signatures[index].bytes);
        if (envelope->signatures[index].card != NULL) {
            json_set(signature, "card", json_copy(envelope->signatures[index].card));
        }
    }
    json_write(out, object);
    buffer_append_byte(out, '\n');
}

static int need_base64(const cJSON *object, const char *key, struct buffer *out,
                       struct error *error)
{
    const char *text = NULL;
    if (json_need_string(object, key, &text, error) < 0) {
        return -1;
    }
    if (!base64_decode(text, BASE64_STANDARD, out) && !base64_decode(text, BASE64_URL, out)) {
        return error_set(error, "\"%s\" must be base64", key);
    }
    return 0;
}

int dsse_parse(const char *text, size_t length, struct dsse *envelope, struct error *error)
{
    AUTO_JSON cJSON *object = NULL;
    AUTO_DSSE struct dsse parsed = {0};
    const char *type = NULL;
    cJSON *signatures = NULL;
    if (json_parse(text, length, &object, error) < 0 ||
        json_need_string(object, "payloadType", &type, error) < 0 ||
        need_base64(object, "payload", &parsed.payload, error) < 0 ||
        json_need_array(object, "signatures", &signatures, error) < 0) {
        return -1;
    }
    parsed.type = xstrdup(type);
    JSON_FOR (item, signatures) {
        struct dsse_signature *signature = add_signature(&parsed, error);
        if (signature == NULL || need_base64(item, "sig", &signature->bytes, error) < 0) {
            return -1;
        }
        signature->key_id = xstrdup(json_string_or(item, "keyid", ""));
        signature->card = json_copy(json_get(item, "card"));
    }
    if (parsed.signature_count == 0) {
        return error_set(error, "the envelope has no signature");
    }
    *envelope = parsed;
    parsed = (struct dsse){0};
    return 0;
}

bool dsse_verify_one(const struct dsse *envelope, const struct dsse_signature *signature,
                     const struct public_key *key)
{
    AUTO_BUFFER struct buffer message = {0};
    encode_message(envelope, &message);
    return public_key_verify(key, message.data, message.length, buffer_text(&signature->bytes),
                             signature->bytes.length);
}

bool dsse_verify(const struct dsse *envelope, const struct public_key *key)
{
    for (size_t index = 0; index < envelope->signature_count; index++) {
        if (dsse_verify_one(envelope, &envelope->signatures[index], key)) {
            return true;
        }
    }
    return false;
}

bool dsse_names_key(const struct dsse *envelope, const struct public_key *key)
{
    AUTO_FREE char *id = ssh_fingerprint(key);
    for (size_t index = 0; index < envelope->signature_count; index++) {
        if (text_equal(envelope->signatures[index].key_id, id)) {
            return true;
        }
    }
    return false;
}

void dsse_finish(struct dsse *envelope)
{
    free(envelope->type);
    buffer_finish(&envelope->payload);
    for (size_t index = 0; index < envelope->signature_count; index++) {
        free(envelope->signatures[index].key_id);
        buffer_finish(&envelope->signatures[index].bytes);
        json_release(&envelope->signatures[index].card);
    }
    *envelope = (struct dsse){0};
}
