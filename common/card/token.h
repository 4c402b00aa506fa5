/*
 * A P-256 key on a smart card, through PKCS #11 and p11-kit. Nothing here falls back to software.
 */
#pragma once

#include "common/crypto/key.h"

enum { TOKEN_PIN_LIMIT = 256 };

/* Asks a person for the PIN. */
typedef int token_pin_prompt(const char *prompt, size_t limit, struct buffer *pin,
                             struct error *error);

/*
 * Opens the one private key that an RFC 7512 URI names, and proves that it signs. The PIN is read
 * from the file that pin-source names, or else from `prompt`, which may be NULL. After one wrong
 * PIN the signer stops trying, so that it cannot lock the card.
 */
int token_open(const char *uri, token_pin_prompt *prompt, struct signer **signer,
               struct error *error);
