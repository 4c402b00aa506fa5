/* The device's key: a file, or the name of a key on a card. It is never both. */
#pragma once

#include "common/crypto/key.h"

/*
 * For enrolment: makes the key file if it is absent, or with a `card` URI, takes that key instead.
 */
int device_key_prepare(const char *directory, const char *card, struct signer **signer,
                       struct error *error);

/* A card that fails is an error, whatever else the directory holds. */
int device_key_load(const char *directory, struct signer **signer, struct error *error);
