/*
 * Signing and verifying. The algorithm always comes from the key, never from a message. P-256 signs
 * the SHA-256 of the message, and its signatures are DER.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/strings.h"
#include "common/crypto/digest.h"

enum key_algorithm {
    KEY_ED25519,
    KEY_P256,
};

enum {
    KEY_ED25519_SIZE = 32, /* Of a public key, and of a seed. */
    KEY_P256_SIZE = 65,    /* An uncompressed point. */
};

/* A plain value: copy it freely. */
struct public_key {
    enum key_algorithm algorithm;
    uint8_t bytes[KEY_P256_SIZE];
    size_t length;
};

void public_key_from_ed25519(const uint8_t bytes[KEY_ED25519_SIZE], struct public_key *key);

/* SubjectPublicKeyInfo in PEM ("BEGIN PUBLIC KEY"). */
int public_key_from_pem(const char *pem, struct public_key *key, struct error *error);
NEVER_NULL char *public_key_to_pem(const struct public_key *key);

/* The SHA-256 of the SubjectPublicKeyInfo in DER. */
void public_key_fingerprint(const struct public_key *key, char hex[SHA256_HEX_SIZE]);

bool public_key_equal(const struct public_key *left, const struct public_key *right);
bool public_key_verify(const struct public_key *key, const void *message, size_t message_length,
                       const void *signature, size_t signature_length);

/*
 * An Ed25519 private key in guarded memory, or a key on a card. Several threads may sign with one.
 */
struct signer;

#define AUTO_SIGNER CLEANUP(signer_release)

NEVER_NULL struct signer *signer_generate(void);
NEVER_NULL struct signer *signer_from_seed(const uint8_t seed[KEY_ED25519_SIZE]);

/* A key that only someone with both `parent` and `salt` can make again. */
NEVER_NULL struct signer *signer_derive(const struct signer *parent, const char *salt);

void signer_seed(const struct signer *signer, uint8_t seed[KEY_ED25519_SIZE]);

/* PKCS #8 in PEM ("BEGIN PRIVATE KEY"). */
int signer_from_pem(const char *pem, struct signer **signer, struct error *error);
void signer_to_pem(const struct signer *signer, struct buffer *pem);

/* Loading refuses a file that other users can read. Saving never replaces a file. */
int signer_load(const char *path, struct signer **signer, struct error *error);
int signer_save(const struct signer *signer, const char *path, struct error *error);

/* Loads the key, making it first if it is absent. Processes that race all get the same key. */
int signer_load_or_create(const char *path, struct signer **signer, struct error *error);

/* A key that something else holds. Its signer has no seed and no PEM form. */
struct signer_backend {
    struct public_key key;
    struct strings attestation; /* See card/piv.h. */
    int (*sign)(void *context, const void *message, size_t length, struct buffer *signature,
                struct error *error);
    void (*destroy)(void *context);
    void *context;
};

/* Takes over what the backend holds. */
NEVER_NULL struct signer *signer_from_backend(const struct signer_backend *backend);

/* NULL for a key in memory. */
const struct signer_backend *signer_backend(const struct signer *signer);

const struct public_key *signer_public_key(const struct signer *signer);

/* Appends the signature. */
int signer_sign(const struct signer *signer, const void *message, size_t length,
                struct buffer *signature, struct error *error);

/* Wipes and frees `*signer`, and sets it to NULL. */
void signer_release(struct signer **signer);
