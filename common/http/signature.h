/*
 * One fixed profile of HTTP message signatures (RFC 9421), with Content-Digest (RFC 9530):
 *
 *   Signature-Input: chock=("@method" "@authority" "@path" "@query" "content-digest")
 *                    ;created=SECONDS;keyid="ID"
 *
 * It has no nonce, because every signed request is idempotent.
 */
#pragma once

#include "common/base/strings.h"
#include "common/crypto/key.h"

enum {
    HTTP_SIGNATURE_WINDOW_S = 300,
    HTTP_KEY_ID_SIZE = 65,
};

/* The parts of a request that are signed. */
struct http_signed_parts {
    const char *method;
    const char *authority;      /* As in the Host header. */
    const char *target;         /* The path and any query, not decoded. */
    const char *content_digest; /* The value of that header. */
};

/* The two headers, read but not yet verified. */
struct http_signature {
    const char *parameters; /* Points into the Signature-Input header. */
    int64_t created_s;
    char key_id[HTTP_KEY_ID_SIZE];
    struct buffer bytes;
};

#define AUTO_HTTP_SIGNATURE CLEANUP(http_signature_finish)

/* The value of Content-Digest for a body. */
NEVER_NULL char *http_content_digest(const void *body, size_t length);

/* Adds Content-Digest, Signature-Input and Signature to `headers`. */
int http_signature_add(const struct http_signed_parts *parts, const struct signer *signer,
                       const char *key_id, int64_t now_ms, struct strings *headers,
                       struct error *error);

/* Either header may be NULL, which is an error. */
int http_signature_parse(const char *input_header, const char *signature_header,
                         struct http_signature *signature, struct error *error);

/* Checks the signature and its age. The caller checks Content-Digest against the body. */
int http_signature_verify(const struct http_signature *signature,
                          const struct http_signed_parts *parts, const struct public_key *key,
                          int64_t now_ms, struct error *error);

void http_signature_finish(struct http_signature *signature);
