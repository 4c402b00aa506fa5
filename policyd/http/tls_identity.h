/* The server's TLS certificate and key. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

#include <stdint.h>

struct tls_identity {
    struct buffer certificate; /* Both in PEM. */
    struct buffer key;
    char *key_pin;
    const char *pin; /* The same if self-signed; NULL if an authority vouches for the key. */
    int64_t expires_ms;
};

#define AUTO_TLS_IDENTITY CLEANUP(tls_identity_finish)

/* Reads a certificate chain and its key, and checks that they belong together. */
int tls_identity_load(const char *certificate_path, const char *key_path,
                      struct tls_identity *identity, struct error *error);

/* Reads the self-signed identity in the state directory, making it first if it is absent. */
int tls_identity_load_own(const char *directory, struct tls_identity *identity,
                          struct error *error);

void tls_identity_finish(struct tls_identity *identity);
