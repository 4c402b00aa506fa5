#include "common/crypto/key.h"

#include "common/base/encoding.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/crypto/keyfile.h"
#include "common/crypto/random.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>

enum { KEY_FILE_LIMIT = 16384 };

struct signer {
    uint8_t secret[crypto_sign_SECRETKEYBYTES];
    struct public_key public_key;
    struct signer_backend *backend;
};

/*
 * For these key types DER is a fixed prefix and then the key (RFC 8410, RFC 5480). Matching the
 * prefix admits one spelling of each key, and spares every session OpenSSL's slow decoder set-up.
 */
struct layout {
    const char *label;
    const char *prefix;
    size_t key_length;
};

static const struct layout public_layouts[] = {
    [KEY_ED25519] = {"PUBLIC KEY", "302a300506032b6570032100", KEY_ED25519_SIZE},
    [KEY_P256] = {"PUBLIC KEY", "3059301306072a8648ce3d020106082a8648ce3d030107034200",
                  KEY_P256_SIZE},
};
static const struct layout private_layout = {"PRIVATE KEY", "302e020100300506032b657004220420",
                                             KEY_ED25519_SIZE};

static void to_der(const struct layout *layout, const uint8_t *key, struct buffer *der)
{
    hex_decode(layout->prefix, der);
    buffer_append(der, key, layout->key_length);
}

static void to_pem(const struct layout *layout, const uint8_t *key, struct buffer *pem)
{
    AUTO_BUFFER struct buffer der = {0};
    to_der(layout, key, &der);
    BIO *memory = memory_required(BIO_new(BIO_s_secmem()));
    PEM_write_bio(memory, layout->label, "", (const unsigned char *)der.data, (long)der.length);
    char *text = NULL;
    long length = BIO_get_mem_data(memory, &text);
    buffer_append(pem, memory_required(text), (size_t)length);
    BIO_free(memory);
}

static bool from_pem(const struct layout *layout, const char *pem, uint8_t *key)
{
    AUTO_BUFFER struct buffer prefix = {0};
    hex_decode(layout->prefix, &prefix);
    BIO *memory = memory_required(BIO_new_mem_buf(pem, -1));
    char *label = NULL;
    char *headers = NULL;
    unsigned char *der = NULL;
    long length = 0;
    bool valid = PEM_read_bio(memory, &label, &headers, &der, &length) == 1 &&
                 text_equal(label, layout->label) &&
                 (size_t)length == prefix.length + layout->key_length &&
                 memcmp(der, buffer_text(&prefix), prefix.length) == 0;
    if (valid) {
        memcpy(key, der + prefix.length, layout->key_length);
    }
    OPENSSL_clear_free(der, (size_t)length);
    OPENSSL_free(headers);
    OPENSSL_free(label);
    BIO_free(memory);
    ERR_clear_error();
    return valid;
}

void public_key_from_ed25519(const uint8_t bytes[KEY_ED25519_SIZE], struct public_key *key)
{
    *key = (struct public_key){.algorithm = KEY_ED25519, .length = KEY_ED25519_SIZE};
    memcpy(key->bytes, bytes, KEY_ED25519_SIZE);
}

int public_key_from_pem(const char *pem, struct public_key *key, struct error *error)
{
    for (size_t index = 0; index < ARRAY_LENGTH(public_layouts); index++) {
        struct public_key found = {
            .algorithm = (enum key_algorithm)index,
            .length = public_layouts[index].key_length,
        };
        if (from_pem(&public_layouts[index], pem, found.bytes)) {
            *key = found;
            return 0;
        }
    }
    return error_set(error, "expected an Ed25519 or P-256 public key in PEM form");
}

char *public_key_to_pem(const struct public_key *key)
{
    struct buffer pem = {0};
    to_pem(&public_layouts[key->algorithm], key->bytes, &pem);
    return buffer_steal(&pem);
}

void public_key_fingerprint(const struct public_key *key, char hex[SHA256_HEX_SIZE])
{
    AUTO_BUFFER struct buffer der = {0};
    to_der(&public_layouts[key->algorithm], key->bytes, &der);
    sha256_hex(der.data, der.length, hex);
}

bool public_key_equal(const struct public_key *left, const struct public_key *right)
{
    return left->algorithm == right->algorithm && left->length == right->length &&
           memcmp(left->bytes, right->bytes, left->length) == 0;
}

static bool verify_p256(const struct public_key *key, const void *message, size_t message_length,
                        const void *signature, size_t signature_length)
{
    AUTO_BUFFER struct buffer der = {0};
    to_der(&public_layouts[KEY_P256], key->bytes, &der);
    const unsigned char *cursor = (const unsigned char *)der.data;
    EVP_PKEY *point = d2i_PUBKEY(NULL, &cursor, (long)der.length);
    EVP_MD_CTX *context = memory_required(EVP_MD_CTX_new());
    bool valid =
        point != NULL && EVP_DigestVerifyInit(context, NULL, EVP_sha256(), NULL, point) == 1 &&
        EVP_DigestVerify(context, signature, signature_length, message, message_length) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(point);
    ERR_clear_error();
    return valid;
}

bool public_key_verify(const struct public_key *key, const void *message, size_t message_length,
                       const void *signature, size_t signature_length)
{
    if (key->algorithm == KEY_P256) {
        return verify_p256(key, message, message_length, signature, signature_length);
    }
    random_start();
    return signature_length == crypto_sign_BYTES &&
           crypto_sign_verify_detached(signature, message, message_length, key->bytes) == 0;
}

struct signer *signer_from_seed(const uint8_t seed[KEY_ED25519_SIZE])
{
    random_start();
    struct signer *signer = memory_required(sodium_malloc(sizeof(*signer)));
    uint8_t public_bytes[KEY_ED25519_SIZE];
    signer->backend = NULL;
    crypto_sign_seed_keypair(public_bytes, signer->secret, seed);
    public_key_from_ed25519(public_bytes, &signer->public_key);
    sodium_mprotect_readonly(signer);
    return signer;
}

struct signer *signer_generate(void)
{
    uint8_t seed[KEY_ED25519_SIZE];
    random_bytes(seed, sizeof(seed));
    struct signer *signer = signer_from_seed(seed);
    sodium_memzero(seed, sizeof(seed));
    return signer;
}

void signer_seed(const struct signer *signer, uint8_t seed[KEY_ED25519_SIZE])
{
    crypto_sign_ed25519_sk_to_seed(seed, signer->secret);
}

struct signer *signer_derive(const struct signer *parent, const char *salt)
{
    uint8_t secret[KEY_ED25519_SIZE];
    uint8_t seed[KEY_ED25519_SIZE];
    signer_seed(parent, secret);
    crypto_generichash(seed, sizeof(seed), (const uint8_t *)salt, strlen(salt), secret,
                       sizeof(secret));
    struct signer *signer = signer_from_seed(seed);
    sodium_memzero(secret, sizeof(secret));
    sodium_memzero(seed, sizeof(seed));
    return signer;
}

int signer_from_pem(const char *pem, struct signer **signer, struct error *error)
{
    uint8_t seed[KEY_ED25519_SIZE];
    if (!from_pem(&private_layout, pem, seed)) {
        return error_set(error, "expected an Ed25519 private key in PEM form");
    }
    *signer = signer_from_seed(seed);
    sodium_memzero(seed, sizeof(seed));
    return 0;
}

void signer_to_pem(const struct signer *signer, struct buffer *pem)
{
    uint8_t seed[KEY_ED25519_SIZE];
    signer_seed(signer, seed);
    to_pem(&private_layout, seed, pem);
    sodium_memzero(seed, sizeof(seed));
}

int signer_load(const char *path, struct signer **signer, struct error *error)
{
    AUTO_BUFFER struct buffer pem = {0};
    struct stat status;
    if (file_read(path, KEY_FILE_LIMIT, &pem, error) < 0) {
        return -1;
    }
    if (stat(path, &status) < 0 || (status.st_mode & 077) != 0) {
        return error_set(error, "other users can reach the key %s; run chmod 600 on it", path);
    }
    if (text_normalise_saved(&pem, error) < 0 ||
        signer_from_pem(buffer_text(&pem), signer, error) < 0) {
        return error_wrap(error, "%s", path);
    }
    return 0;
}

int signer_save(const struct signer *signer, const char *path, struct error *error)
{
    if (keyfile_check_path(path, error) < 0) {
        return -1;
    }
    AUTO_BUFFER struct buffer pem = {0};
    signer_to_pem(signer, &pem);
    return file_create(path, pem.data, pem.length, 0600, error);
}

int signer_load_or_create(const char *path, struct signer **signer, struct error *error)
{
    if (!file_exists(path)) {
        AUTO_SIGNER struct signer *fresh = signer_generate();
        if (signer_save(fresh, path, error) < 0 && error->number != EEXIST) {
            return -1;
        }
        error_clear(error);
    }
    return signer_load(path, signer, error);
}

struct signer *signer_from_backend(const struct signer_backend *backend)
{
    random_start();
    struct signer *signer = memory_required(sodium_malloc(sizeof(*signer)));
    *signer = (struct signer){.public_key = backend->key, .backend = xmalloc(sizeof(*backend))};
    *signer->backend = *backend;
    return signer;
}

const struct signer_backend *signer_backend(const struct signer *signer)
{
    return signer->backend;
}

/* A card may have been swapped since it was opened, so what it returns is checked. */
static int sign_elsewhere(const struct signer_backend *backend, const void *message, size_t length,
                          struct buffer *signature, struct error *error)
{
    AUTO_BUFFER struct buffer made = {0};
    if (backend->sign(backend->context, message, length, &made, error) < 0) {
        return -1;
    }
    if (!public_key_verify(&backend->key, message, length, made.data, made.length) ||
        !buffer_append(signature, made.data, made.length)) {
        return error_set(error, "the card's signature is not by the P-256 key that was expected");
    }
    return 0;
}

const struct public_key *signer_public_key(const struct signer *signer)
{
    return &signer->public_key;
}

int signer_sign(const struct signer *signer, const void *message, size_t length,
                struct buffer *signature, struct error *error)
{
    uint8_t bytes[crypto_sign_BYTES];
    if (signer->backend != NULL) {
        return sign_elsewhere(signer->backend, message, length, signature, error);
    }
    if (crypto_sign_detached(bytes, NULL, message, length, signer->secret) != 0 ||
        !buffer_append(signature, bytes, sizeof(bytes))) {
        return error_set(error, "cannot sign");
    }
    return 0;
}

void signer_release(struct signer **signer)
{
    struct signer_backend *backend = *signer != NULL ? (*signer)->backend : NULL;
    if (backend != NULL) {
        backend->destroy(backend->context);
        strings_finish(&backend->attestation);
        free(backend);
    }
    sodium_free(*signer);
    *signer = NULL;
}
