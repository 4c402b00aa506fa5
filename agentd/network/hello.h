/* The server name in a TLS ClientHello (RFC 8446, RFC 6066). Nothing here does I/O. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    HELLO_LIMIT = 64 << 10,
    HELLO_NAME_SIZE = 256,
};

enum hello_result {
    HELLO_INCOMPLETE,
    HELLO_NOT_TLS,
    HELLO_MALFORMED, /* It is TLS, and a server might read its name differently from us. */
    HELLO_COMPLETE,
};

/* Reads the first bytes that a client sent. `name` is "" if a complete hello has none. */
enum hello_result hello_parse(const uint8_t *bytes, size_t length, char name[HELLO_NAME_SIZE]);
