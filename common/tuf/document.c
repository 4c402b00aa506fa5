#include "common/tuf/document.h"

#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/text.h"

#define P256_SCHEME "ecdsa-sha2-nistp256"

static void set_hex(cJSON *object, const char *key, const void *bytes, size_t length)
{
    AUTO_FREE char *hex = xmalloc(2 * length + 1);
    hex_encode(bytes, length, hex);
    json_set_string(object, key, hex);
}

cJSON *tuf_key_json(const struct public_key *key)
{
    bool ed25519 = key->algorithm == KEY_ED25519;
    cJSON *object = json_object();
    json_set_string(object, "keytype", ed25519 ? "ed25519" : "ecdsa");
    json_set_string(object, "scheme", ed25519 ? "ed25519" : P256_SCHEME);
    cJSON *value = json_set(object, "keyval", json_object());
    if (ed25519) {
        set_hex(value, "public", key->bytes, key->length);
    } else {
        AUTO_FREE char *pem = public_key_to_pem(key);
        json_set_string(value, "public", pem);
    }
    return object;
}

void tuf_key_id(const struct public_key *key, char id[SHA256_HEX_SIZE])
{
    AUTO_JSON cJSON *object = tuf_key_json(key);
    AUTO_BUFFER struct buffer canonical = {0};
    struct error impossible = {0}; /* A key object holds no number. */
    json_write_canonical(&canonical, object, &impossible);
    sha256_hex(canonical.data, canonical.length, id);
}

int tuf_key_parse(const cJSON *object, struct public_key *key, struct error *error)
{
    const char *type = json_string(object, "keytype");
    const char *scheme = json_string(object, "scheme");
    const char *value = json_string_or(json_get(object, "keyval"), "public", "");
    if (text_equal(type, "ed25519") && text_equal(scheme, "ed25519") &&
        hex_is_valid(value, (size_t)2 * KEY_ED25519_SIZE)) {
        AUTO_BUFFER struct buffer bytes = {0};
        hex_decode(value, &bytes);
        public_key_from_ed25519((const uint8_t *)bytes.data, key);
        return 0;
    }
    struct public_key found;
    if (text_equal(type, "ecdsa") && text_equal(scheme, P256_SCHEME) &&
        public_key_from_pem(value, &found, error) == 0 && found.algorithm == KEY_P256) {
        *key = found;
        return 0;
    }
    return error_set(error, "expected an ed25519 or " P256_SCHEME " key object");
}

cJSON *tuf_document_create(cJSON *body)
{
    cJSON *document = json_object();
    json_set(document, "signed", body);
    json_set(document, "signatures", json_array());
    return document;
}

int tuf_document_sign(cJSON *document, const struct signer *signer, struct error *error)
{
    AUTO_BUFFER struct buffer canonical = {0};
    AUTO_BUFFER struct buffer signature = {0};
    if (json_write_canonical(&canonical, json_get(document, "signed"), error) < 0 ||
        signer_sign(signer, canonical.data, canonical.length, &signature, error) < 0) {
        return -1;
    }
    char id[SHA256_HEX_SIZE];
    tuf_key_id(signer_public_key(signer), id);
    cJSON *signatures = json_get(document, "signatures");
    cJSON *entry = json_find(signatures, "keyid", id);
    if (entry == NULL) {
        entry = json_push(signatures, json_object());
    }
    json_set_string(entry, "keyid", id);
    set_hex(entry, "sig", signature.data, signature.length);
    return 0;
}

int tuf_document_body(const cJSON *document, const char *type, const cJSON **body,
                      struct error *error)
{
    cJSON *found = NULL;
    cJSON *signatures = NULL;
    if (json_need_object(document, "signed", &found, error) < 0 ||
        json_need_array(document, "signatures", &signatures, error) < 0) {
        return -1;
    }
    if (cJSON_GetArraySize(signatures) > TUF_MAX_SIGNATURES) {
        return error_set(error, "it has more than %d signatures", TUF_MAX_SIGNATURES);
    }
    if (!text_equal(json_string(found, "_type"), type)) {
        return error_set(error, "\"_type\" must be \"%s\"", type);
    }
    *body = found;
    return 0;
}

static const char *find_signature(const cJSON *document, const char *key_id)
{
    return json_string(json_find(json_get(document, "signatures"), "keyid", key_id), "sig");
}

bool tuf_document_is_signed_by(const cJSON *document, const struct public_key *key,
                               const char *key_id)
{
    char usual_id[SHA256_HEX_SIZE];
    if (key_id == NULL) {
        tuf_key_id(key, usual_id);
        key_id = usual_id;
    }
    const char *hex = find_signature(document, key_id);
    const cJSON *body = json_get(document, "signed");
    AUTO_BUFFER struct buffer signature = {0};
    AUTO_BUFFER struct buffer canonical = {0};
    struct error ignored = {0};
    return hex != NULL && body != NULL && hex_decode(hex, &signature) &&
           json_write_canonical(&canonical, body, &ignored) == 0 &&
           public_key_verify(key, canonical.data, canonical.length, buffer_text(&signature),
                             signature.length);
}

int tuf_document_digest(const cJSON *document, char digest[SHA256_HEX_SIZE], struct error *error)
{
    AUTO_BUFFER struct buffer canonical = {0};
    cJSON *body = NULL;
    if (json_need_object(document, "signed", &body, error) < 0 ||
        json_write_canonical(&canonical, body, error) < 0) {
        return -1;
    }
    sha256_hex(canonical.data, canonical.length, digest);
    return 0;
}

void tuf_set_time(cJSON *body, const char *key, int64_t time_ms)
{
    char text[CLOCK_TEXT_SIZE];
    clock_format(time_ms, text);
    json_set_string(body, key, text);
}

int tuf_need_time(const cJSON *body, const char *key, int64_t *time_ms, struct error *error)
{
    if (!clock_parse(json_string_or(body, key, ""), time_ms)) {
        return error_set(error, "\"%s\" must be a time such as 2030-01-31T12:00:00Z", key);
    }
    return 0;
}
