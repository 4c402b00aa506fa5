/* Unpredictable bytes, from libsodium. */
#pragma once

#include "common/base/memory.h"

#include <stdint.h>

/* Initialises libsodium, or aborts. Every module that uses the library calls it first. */
void random_start(void);

void random_bytes(void *out, size_t length);

/* `length` random bytes as a heap string of hexadecimal digits. */
NEVER_NULL char *random_hex(size_t length);

/* Uniform in [0, bound). */
uint32_t random_below(uint32_t bound);
