#include "common/crypto/random.h"

#include "common/base/encoding.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

void random_start(void)
{
    if (sodium_init() < 0) {
        fputs("libsodium cannot start\n", stderr);
        abort();
    }
}

void random_bytes(void *out, size_t length)
{
    random_start();
    randombytes_buf(out, length);
}

char *random_hex(size_t length)
{
    AUTO_FREE uint8_t *bytes = xmalloc(length);
    char *hex = xmalloc(2 * length + 1);
    random_bytes(bytes, length);
    hex_encode(bytes, length, hex);
    sodium_memzero(bytes, length);
    return hex;
}

uint32_t random_below(uint32_t bound)
{
    random_start();
    return randombytes_uniform(bound);
}
