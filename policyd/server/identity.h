/* The server's TLS certificate and key. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

#include <stdint.h>

struct identity {
    struct buffer certificate; /* Both in PEM. */
    struct buffer key;
    char *key_pin;
    const char *pin; /* The same if self-signed; NULL if an authority vouches for the key. */
    int64_t expires_ms;
};

#define AUTO_IDENTITY CLEANUP(identity_finish)

/* Reads a certificate chain and its key, and checks that they belong together. */
int identity_load(const char *certificate_path, const char *key_path, struct identity *identity,
                  struct error *error);

/* Reads the self-signed identity in the state directory, making it first if it is absent. */
int identity_load_own(const char *directory, struct identity *identity, struct error *error);

void identity_finish(struct identity *identity);
