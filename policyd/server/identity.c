#include "policyd/server/identity.h"

#include "common/base/encoding.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/crypto/digest.h"
#include "common/crypto/random.h"

#include <openssl/pem.h>
#include <openssl/x509.h>
#include <stdlib.h>

#define OWN_FILE \
    "tls.pem" /* The certificate and the key together, so that both or neither exist. */

enum {
    PEM_LIMIT = 256 << 10,
    DAY_S = 24 * 60 * 60,
    LIFETIME_DAYS = 20 * 365,
};

static bool fill_certificate(X509 *certificate, EVP_PKEY *key)
{
    uint64_t serial = 0;
    random_bytes(&serial, sizeof(serial));
    X509_NAME *name = X509_get_subject_name(certificate);
    return X509_set_version(certificate, X509_VERSION_3) == 1 &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) == 1 &&
           X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_S) != NULL &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), LIFETIME_DAYS, 0, NULL) != NULL &&
           X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                                      (const unsigned char *)"chock-policyd", -1, -1, 0) == 1 &&
           X509_set_issuer_name(certificate, name) == 1 && X509_set_pubkey(certificate, key) == 1 &&
           X509_sign(certificate, key, EVP_sha256()) > 0;
}

static int make_own(const char *path, struct error *error)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = memory_required(X509_new());
    BIO *memory = memory_required(BIO_new(BIO_s_secmem()));
    int result = 0;
    if (key == NULL || !fill_certificate(certificate, key) ||
        PEM_write_bio_X509(memory, certificate) != 1 ||
        PEM_write_bio_PrivateKey(memory, key, NULL, NULL, 0, NULL, NULL) != 1) {
        result = error_set(error, "OpenSSL cannot make a certificate");
    } else {
        char *text = NULL;
        long length = BIO_get_mem_data(memory, &text);
        result = file_create(path, text, (size_t)length, 0600, error);
    }
    BIO_free(memory);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return result;
}

static char *pin_of(const EVP_PKEY *key)
{
    unsigned char *der = NULL;
    int length = i2d_PUBKEY(key, &der);
    uint8_t digest[SHA256_SIZE];
    sha256(memory_required(der), (size_t)length, digest);
    OPENSSL_free(der);
    return base64_encode(digest, sizeof(digest), BASE64_STANDARD);
}

static int check_pair(struct identity *identity, bool pinned, struct error *error)
{
    static char no_passphrase[] = "";
    BIO *certificate_text =
        memory_required(BIO_new_mem_buf(buffer_text(&identity->certificate), -1));
    BIO *key_text = memory_required(BIO_new_mem_buf(buffer_text(&identity->key), -1));
    X509 *certificate = PEM_read_bio_X509(certificate_text, NULL, NULL, no_passphrase);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(key_text, NULL, NULL, no_passphrase);
    int result = 0;
    if (certificate == NULL || key == NULL) {
        result = error_set(error, "expected a certificate and an unencrypted key, in PEM form");
    } else if (X509_check_private_key(certificate, key) != 1) {
        result = error_set(error, "the key is not the certificate's");
    } else if (pinned) {
        identity->pin = pin_of(key);
    }
    EVP_PKEY_free(key);
    X509_free(certificate);
    BIO_free(key_text);
    BIO_free(certificate_text);
    return result;
}

static int load(const char *certificate_path, const char *key_path, bool pinned,
                struct identity *identity, struct error *error)
{
    struct identity loaded = {0};
    if (file_read(certificate_path, PEM_LIMIT, &loaded.certificate, error) < 0 ||
        file_read(key_path, PEM_LIMIT, &loaded.key, error) < 0 ||
        text_normalise_saved(&loaded.certificate, error) < 0 ||
        text_normalise_saved(&loaded.key, error) < 0 || check_pair(&loaded, pinned, error) < 0) {
        identity_finish(&loaded);
        return error_wrap(error, "cannot serve TLS with %s", certificate_path);
    }
    *identity = loaded;
    return 0;
}

int identity_load(const char *certificate_path, const char *key_path, struct identity *identity,
                  struct error *error)
{
    return load(certificate_path, key_path, false, identity, error);
}

int identity_load_own(const char *directory, struct identity *identity, struct error *error)
{
    AUTO_FREE char *path = path_join(directory, OWN_FILE);
    if (!file_exists(path) && make_own(path, error) < 0) {
        return -1;
    }
    return load(path, path, true, identity, error);
}

void identity_finish(struct identity *identity)
{
    buffer_finish(&identity->certificate);
    buffer_finish(&identity->key);
    free(STEAL(identity->pin));
}
