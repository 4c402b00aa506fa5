#include "common/crypto/digest.h"

#include "common/base/encoding.h"

/*
 * These are the same routines that EVP ends up in. EVP first sets up every algorithm, which takes
 * each process of a session longer than all its hashing.
 */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <stdlib.h>

struct sha256_stream {
    SHA256_CTX context;
};

void sha256(const void *bytes, size_t length, uint8_t digest[SHA256_SIZE])
{
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, bytes, length);
    SHA256_Final(digest, &context);
}

void sha256_hex(const void *bytes, size_t length, char hex[SHA256_HEX_SIZE])
{
    uint8_t digest[SHA256_SIZE];
    sha256(bytes, length, digest);
    hex_encode(digest, sizeof(digest), hex);
}

struct sha256_stream *sha256_stream_create(void)
{
    struct sha256_stream *stream = xmalloc(sizeof(*stream));
    SHA256_Init(&stream->context);
    return stream;
}

void sha256_stream_add(struct sha256_stream *stream, const void *bytes, size_t length)
{
    SHA256_Update(&stream->context, bytes, length);
}

void sha256_stream_take(struct sha256_stream *stream, uint8_t digest[SHA256_SIZE])
{
    SHA256_Final(digest, &stream->context);
    SHA256_Init(&stream->context);
}

void sha256_stream_destroy(struct sha256_stream *stream)
{
    free(stream);
}
