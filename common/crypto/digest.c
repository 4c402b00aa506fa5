#include "common/crypto/digest.h"

#include "common/base/encoding.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

struct sha256_stream {
    EVP_MD *algorithm;
    EVP_MD_CTX *context;
};

/* Hashing fails only without memory or with a broken OpenSSL, and nothing can go on without it. */
static void require(bool succeeded)
{
    if (!succeeded) {
        fputs("OpenSSL cannot compute SHA-256\n", stderr);
        abort();
    }
}

void sha256(const void *bytes, size_t length, uint8_t digest[SHA256_SIZE])
{
    require(EVP_Digest(bytes, length, digest, NULL, EVP_sha256(), NULL) == 1);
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
    stream->algorithm = EVP_MD_fetch(NULL, "SHA256", NULL);
    stream->context = EVP_MD_CTX_new();
    require(stream->algorithm != NULL && stream->context != NULL &&
            EVP_DigestInit_ex(stream->context, stream->algorithm, NULL) == 1);
    return stream;
}

void sha256_stream_add(struct sha256_stream *stream, const void *bytes, size_t length)
{
    require(EVP_DigestUpdate(stream->context, bytes, length) == 1);
}

void sha256_stream_take(struct sha256_stream *stream, uint8_t digest[SHA256_SIZE])
{
    require(EVP_DigestFinal_ex(stream->context, digest, NULL) == 1 &&
            EVP_DigestInit_ex2(stream->context, NULL, NULL) == 1);
}

void sha256_stream_destroy(struct sha256_stream *stream)
{
    if (stream != NULL) {
        EVP_MD_CTX_free(stream->context);
        EVP_MD_free(stream->algorithm);
        free(stream);
    }
}
