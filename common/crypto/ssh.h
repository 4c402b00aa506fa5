/* Keys and signatures as OpenSSH writes them. */
#pragma once

#include "common/crypto/key.h"

/* "ssh-ed25519 BASE64" or "ecdsa-sha2-nistp256 BASE64". */
NEVER_NULL char *ssh_public_key(const struct public_key *key);

/* "SHA256:BASE64". */
NEVER_NULL char *ssh_fingerprint(const struct public_key *key);

/* Appends an armoured SSHSIG, as `ssh-keygen -Y sign -n PURPOSE` makes it. */
int ssh_sign(const struct signer *signer, const char *purpose, const void *message, size_t length,
             struct buffer *armoured, struct error *error);
