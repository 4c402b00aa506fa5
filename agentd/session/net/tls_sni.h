/* The server name in a TLS ClientHello (RFC 8446, RFC 6066). Nothing here does I/O. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    TLS_SNI_LIMIT = 64 << 10,
    TLS_SNI_NAME_SIZE = 256,
};

enum tls_sni_result {
    TLS_SNI_INCOMPLETE,
    TLS_SNI_NOT_TLS,
    TLS_SNI_MALFORMED, /* It is TLS, and a server might read its name differently from us. */
    TLS_SNI_COMPLETE,
};

/* Reads the first bytes that a client sent. `name` is "" if a complete hello has none. */
enum tls_sni_result tls_sni_parse(const uint8_t *bytes, size_t length,
                                  char name[TLS_SNI_NAME_SIZE]);
