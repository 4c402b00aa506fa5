/*
 * The process that talks to a device key on a card. A vendor's PKCS #11 module may need any file,
 * device or program, so it cannot share the host's confinement. The host can only ask it to sign.
 */
#pragma once

#include "common/crypto/key.h"

/* As token_open. Call it before starting any thread. */
int card_process_open(const char *uri, struct signer **signer, struct error *error);
