#include "common/http/signature.h"

#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/crypto/ecdsa.h"

#include <inttypes.h>
#include <string.h>

#define LABEL "chock="
#define COMPONENTS "(\"@method\" \"@authority\" \"@path\" \"@query\" \"content-digest\")"
#define BEFORE_CREATED COMPONENTS ";created="
#define BEFORE_KEY_ID ";keyid=\""

char *http_content_digest(const void *body, size_t length)
{
    uint8_t digest[SHA256_SIZE];
    sha256(body, length, digest);
    AUTO_FREE char *encoded = base64_encode(digest, sizeof(digest), BASE64_STANDARD);
    return xasprintf("sha-256=:%s:", encoded);
}

static void write_base(const struct http_signed_parts *parts, const char *parameters,
                       struct buffer *base)
{
    buffer_printf(base, "\"@method\": %s\n\"@authority\": ", parts->method);
    size_t length = strlen(parts->authority);
    if (text_ends_with(parts->authority, ":443")) {
        length -= strlen(":443");
    }
    AUTO_FREE char *authority = xstrndup(parts->authority, length);
    buffer_append_text(base, text_lower(authority));
    const char *query = strchrnul(parts->target, '?');
    buffer_printf(base, "\n\"@path\": %.*s\n", (int)(query - parts->target), parts->target);
    buffer_printf(base, "\"@query\": %s\n", *query != '\0' ? query : "?");
    buffer_printf(base, "\"content-digest\": %s\n", parts->content_digest);
    buffer_printf(base, "\"@signature-params\": %s", parameters);
}

int http_signature_add(const struct http_signed_parts *parts, const struct signer *signer,
                       const char *key_id, int64_t now_ms, struct strings *headers,
                       struct error *error)
{
    AUTO_FREE char *parameters =
        xasprintf(BEFORE_CREATED "%" PRId64 BEFORE_KEY_ID "%s\"", now_ms / 1000, key_id);
    AUTO_BUFFER struct buffer base = {0};
    AUTO_BUFFER struct buffer signature = {0};
    write_base(parts, parameters, &base);
    if (signer_sign(signer, base.data, base.length, &signature, error) < 0) {
        return -1;
    }
    AUTO_BUFFER struct buffer raw = {0};
    bool is_raw = signer_public_key(signer)->algorithm == KEY_P256 &&
                  ecdsa_der_to_raw(signature.data, signature.length, &raw);
    const struct buffer *sent = is_raw ? &raw : &signature;
    AUTO_FREE char *encoded = base64_encode(sent->data, sent->length, BASE64_STANDARD);
    strings_addf(headers, "Content-Digest: %s", parts->content_digest);
    strings_addf(headers, "Signature-Input: " LABEL "%s", parameters);
    strings_addf(headers, "Signature: " LABEL ":%s:", encoded);
    return 0;
}

/* If `*cursor` starts with `prefix`, moves past it and copies what comes before `end`. */
static char *take_field(const char **cursor, const char *prefix, char end)
{
    if (*cursor == NULL || !text_starts_with(*cursor, prefix)) {
        return NULL;
    }
    const char *start = *cursor + strlen(prefix);
    *cursor = strchrnul(start, end);
    return xstrndup(start, (size_t)(*cursor - start));
}

int http_signature_parse(const char *input_header, const char *signature_header,
                         struct http_signature *signature, struct error *error)
{
    struct http_signature parsed = {0};
    const char *cursor = input_header;
    AUTO_FREE char *created = take_field(&cursor, LABEL BEFORE_CREATED, ';');
    AUTO_FREE char *key_id = take_field(&cursor, BEFORE_KEY_ID, '"');
    uint64_t seconds = 0;
    if (created == NULL || key_id == NULL || !text_equal(cursor, "\"") ||
        !text_parse_unsigned(created, INT64_MAX / 1000, &seconds) ||
        !text_copy(parsed.key_id, sizeof(parsed.key_id), key_id)) {
        return error_set(error, "the Signature-Input header must be " LABEL BEFORE_CREATED
                                "SECONDS" BEFORE_KEY_ID "DEVICE\"");
    }
    cursor = signature_header;
    AUTO_FREE char *encoded = take_field(&cursor, LABEL ":", ':');
    if (encoded == NULL || !text_equal(cursor, ":") ||
        !base64_decode(encoded, BASE64_STANDARD, &parsed.bytes)) {
        return error_set(error, "the Signature header must be " LABEL ":BASE64:");
    }
    parsed.parameters = input_header + strlen(LABEL);
    parsed.created_s = (int64_t)seconds;
    *signature = parsed;
    return 0;
}

int http_signature_verify(const struct http_signature *signature,
                          const struct http_signed_parts *parts, const struct public_key *key,
                          int64_t now_ms, struct error *error)
{
    AUTO_BUFFER struct buffer der = {0};
    const struct buffer *bytes = &signature->bytes;
    if (key->algorithm == KEY_P256) {
        ecdsa_raw_to_der(bytes->data, bytes->length, &der);
        bytes = &der;
    }
    AUTO_BUFFER struct buffer base = {0};
    write_base(parts, signature->parameters, &base);
    if (!public_key_verify(key, base.data, base.length, buffer_text(bytes), bytes->length)) {
        return error_set(error, "the request's signature does not verify");
    }
    int64_t lead_s = signature->created_s - now_ms / 1000;
    if (imaxabs(lead_s) > HTTP_SIGNATURE_WINDOW_S) {
        return error_set(error,
                         "the request is dated %jd seconds %s the server's clock, and %d are "
                         "allowed: check both clocks",
                         imaxabs(lead_s), lead_s > 0 ? "ahead of" : "behind",
                         HTTP_SIGNATURE_WINDOW_S);
    }
    return 0;
}

void http_signature_finish(struct http_signature *signature)
{
    buffer_finish(&signature->bytes);
}
