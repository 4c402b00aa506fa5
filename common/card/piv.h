/*
 * A PIV card's attestation: a certificate for a key that the card generated, signed by the card's
 * own key, which its maker certifies. A certificate is DER in base64. Nothing here does I/O.
 */
#pragma once

#include "common/base/strings.h"
#include "common/crypto/key.h"

enum { PIV_LONGEST_CHAIN = 6 };

/* Adds the certificate for `key`, and then each one's issuer, as far as they are among these. */
void piv_find_chain(const struct strings *certificates, const struct public_key *key,
                    struct strings *chain);

/* Whether the chain attests `key` up to one of the `roots`, which are PEM. Dates are ignored. */
bool piv_verify(const struct strings *chain, const struct public_key *key,
                const struct strings *roots);

/* Fails unless the text is one certificate in PEM form. */
int piv_check_root(const char *pem, struct error *error);
