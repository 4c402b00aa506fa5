/* SHA-256, from OpenSSL. */
#pragma once

#include "common/base/memory.h"

#include <stdint.h>

enum {
    SHA256_SIZE = 32,
    SHA256_HEX_SIZE = 65, /* With the NUL. */
};

void sha256(const void *bytes, size_t length, uint8_t digest[SHA256_SIZE]);
void sha256_hex(const void *bytes, size_t length, char hex[SHA256_HEX_SIZE]);

/* For input in pieces. */
struct sha256_stream;

NEVER_NULL struct sha256_stream *sha256_stream_create(void);
void sha256_stream_add(struct sha256_stream *stream, const void *bytes, size_t length);

/* Gives the digest of what was added, and starts a new one. */
void sha256_stream_take(struct sha256_stream *stream, uint8_t digest[SHA256_SIZE]);
void sha256_stream_destroy(struct sha256_stream *stream);
