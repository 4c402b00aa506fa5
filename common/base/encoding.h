/* Bytes as text, and back. Decoders are strict, and append to `out` only on success. */
#pragma once

#include "common/base/buffer.h"

/* Writes lower-case hexadecimal and a NUL: `out` holds 2 * length + 1 bytes. */
void hex_encode(const void *bytes, size_t length, char *out);
bool hex_decode(const char *text, struct buffer *out);

/* Whether `text` is exactly `digits` lower-case hexadecimal digits. */
bool hex_is_valid(const char *text, size_t digits);

enum base64_kind {
    BASE64_STANDARD, /* RFC 4648 section 4, padded. */
    BASE64_URL,      /* RFC 4648 section 5, not padded. */
};

NEVER_NULL char *base64_encode(const void *bytes, size_t length, enum base64_kind kind);
bool base64_decode(const char *text, enum base64_kind kind, struct buffer *out);

/* Escapes as %XX every byte but ASCII letters, digits, "-._~" and those in `keep`. */
NEVER_NULL char *percent_encode(const char *text, const char *keep);

/* Returns a heap string, or NULL for a malformed escape or %00. */
char *percent_decode(const char *text);
