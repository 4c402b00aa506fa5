/*
 * Key files that people hold, which a passphrase may protect. A protected one is PKCS #8 under
 * scrypt and AES-256, as `openssl pkey` reads it, followed by the public key in the clear.
 */
#pragma once

#include "common/crypto/key.h"

/* Appends the text of a key file. `passphrase` may be NULL for none. */
int keyfile_write(const struct signer *signer, const char *passphrase, struct buffer *text,
                  struct error *error);

bool keyfile_is_protected(const char *text);

/* Reads the public key without a passphrase. The text may also hold that alone. */
int keyfile_public_key(const char *text, struct public_key *key, struct error *error);

/* `passphrase` is used only if the file is protected. */
int keyfile_open(const char *text, const char *passphrase, struct signer **signer,
                 struct error *error);
