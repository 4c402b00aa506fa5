/* Telling keys by their content. No I/O. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * Whether a file holds a private key: PEM, also inside other text or in base64, OpenSSH, PGP,
 * PuTTY, age, a JSON Web Key, or DER. Text that only mentions a key's first line holds none.
 */
bool private_key_is_in(const char *bytes, size_t length);

/* Whether it is PEM with nothing private: certificates, requests, public keys or parameters. */
bool private_key_is_absent_from_pem(const char *bytes, size_t length);
