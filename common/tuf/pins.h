/*
 * Following a server to a new TLS key. The root names the server's timestamp key, and that key
 * vouches for the TLS key in answer to a fresh nonce, so an old answer cannot be played again.
 */
#pragma once

#include "common/http/api.h"

enum { PINS_NONCE_DIGITS = 32 };

/* The server's answer. `certified` says that it was given a certificate, and did not make one. */
int pins_vouch(const char *nonce, const char *pin, bool certified,
               const struct signer *timestamp_key, cJSON **document, struct error *error);

/*
 * For when a call fails with ERROR_UNTRUSTED_SERVER. Gives the pins that replace those of
 * `address`: none, if the authorities will do. `root_digest` is that of the newest trusted root. It
 * sends no credential.
 */
int pins_recover(struct http_client *client, const struct api_address *address,
                 const char *root_digest, struct strings *pins, struct error *error);
