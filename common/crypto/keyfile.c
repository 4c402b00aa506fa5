#include "common/crypto/keyfile.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <string.h>

#define SCHEME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-."

/* 16 MiB, since OpenSSL's own tools refuse a key that needs 32. */
enum { SALT_BYTES = 16, SCRYPT_COST = 1 << 14, SCRYPT_BLOCK = 8, SCRYPT_ROUNDS = 5 };

/* The rest of a URI is not repeated in a message, since it may hold a PIN. */
int keyfile_check_path(const char *path, struct error *error)
{
    size_t scheme = strspn(path, SCHEME_CHARACTERS);
    if (strcasestr(path, "pkcs11:") != NULL) {
        return error_set(error, "this key is kept in a file, and a pkcs11: URI names none. Only "
                                "a device's key can be on a card");
    }
    if (scheme > 0 && path[scheme] == ':') {
        return error_set(error,
                         "this key is kept in a file, and a %.*s: URI names none. If that is a "
                         "file's name, put ./ before it",
                         (int)scheme, path);
    }
    return 0;
}

static int write_protected(const struct signer *signer, const char *passphrase, struct buffer *text,
                           struct error *error)
{
    uint8_t seed[KEY_ED25519_SIZE];
    signer_seed(signer, seed);
    EVP_PKEY *key =
        memory_required(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, seed, sizeof(seed)));
    OPENSSL_cleanse(seed, sizeof(seed));
    PKCS8_PRIV_KEY_INFO *plain = memory_required(EVP_PKEY2PKCS8(key));
    X509_ALGOR *scheme = memory_required(PKCS5_pbe2_set_scrypt(
        EVP_aes_256_cbc(), NULL, SALT_BYTES, NULL, SCRYPT_COST, SCRYPT_BLOCK, SCRYPT_ROUNDS));
    X509_SIG *sealed = PKCS8_set0_pbe(passphrase, (int)strlen(passphrase), plain, scheme);
    BIO *memory = memory_required(BIO_new(BIO_s_mem()));
    bool written = sealed != NULL && PEM_write_bio_PKCS8(memory, sealed) == 1 &&
                   PEM_write_bio_PUBKEY(memory, key) == 1;
    if (written) {
        char *pem = NULL;
        long length = BIO_get_mem_data(memory, &pem);
        buffer_append(text, pem, (size_t)length);
    }
    if (sealed == NULL) {
        X509_ALGOR_free(scheme);
    }
    BIO_free(memory);
    X509_SIG_free(sealed);
    PKCS8_PRIV_KEY_INFO_free(plain);
    EVP_PKEY_free(key);
    return written ? 0 : error_set(error, "OpenSSL cannot encrypt the key");
}

int keyfile_write(const struct signer *signer, const char *passphrase, struct buffer *text,
                  struct error *error)
{
    if (passphrase != NULL) {
        return write_protected(signer, passphrase, text, error);
    }
    signer_to_pem(signer, text);
    return 0;
}

bool keyfile_is_protected(const char *text)
{
    return strstr(text, "-----BEGIN ENCRYPTED PRIVATE KEY-----") != NULL;
}

int keyfile_public_key(const char *text, struct public_key *key, struct error *error)
{
    const char *block = strstr(text, "-----BEGIN PUBLIC KEY-----");
    AUTO_SIGNER struct signer *signer = NULL;
    if (block != NULL) {
        return public_key_from_pem(block, key, error);
    }
    if (signer_from_pem(text, &signer, error) < 0) {
        return error_set(error, "expected a public key, or an Ed25519 private key, in PEM form");
    }
    *key = *signer_public_key(signer);
    return 0;
}

int keyfile_open(const char *text, const char *passphrase, struct signer **signer,
                 struct error *error)
{
    if (!keyfile_is_protected(text)) {
        return signer_from_pem(text, signer, error);
    }
    AUTO_BUFFER struct buffer secret = {0};
    buffer_append(&secret, passphrase, strlen(passphrase) + 1);
    BIO *memory = memory_required(BIO_new_mem_buf(text, -1));
    EVP_PKEY *key = PEM_read_bio_PrivateKey(memory, NULL, NULL, secret.data);
    uint8_t seed[KEY_ED25519_SIZE];
    size_t length = sizeof(seed);
    int result = 0;
    if (key == NULL) {
        result = error_set(error, "the passphrase is wrong, or the file is damaged");
    } else if (EVP_PKEY_get_id(key) != EVP_PKEY_ED25519 ||
               EVP_PKEY_get_raw_private_key(key, seed, &length) != 1) {
        result = error_set(error, "expected an Ed25519 key");
    } else {
        *signer = signer_from_seed(seed);
    }
    OPENSSL_cleanse(seed, sizeof(seed));
    EVP_PKEY_free(key);
    BIO_free(memory);
    ERR_clear_error();
    return result;
}
