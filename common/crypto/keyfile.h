/*
 * Key files that people hold, which a passphrase may protect. A protected one is PKCS #8 under
 * scrypt and AES-256, as `openssl pkey` reads it, followed by the public key in the clear.
 */
#pragma once

#include "common/crypto/key.h"

/*
 * Fails if a key's place is a URI, such as pkcs11:token=NAME. Taken as a path, that would put a
 * plain key on the disk while its owner believes it to be in hardware. "./a:b" is a path.
 */
int keyfile_check_path(const char *path, struct error *error);

/* Appends the text of a key file. `passphrase` may be NULL for none. */
int keyfile_write(const struct signer *signer, const char *passphrase, struct buffer *text,
                  struct error *error);

bool keyfile_is_protected(const char *text);

/* Reads the public key without a passphrase. The text may also hold that alone. */
int keyfile_public_key(const char *text, struct public_key *key, struct error *error);

/* `passphrase` is used only if the file is protected. */
int keyfile_open(const char *text, const char *passphrase, struct signer **signer,
                 struct error *error);
