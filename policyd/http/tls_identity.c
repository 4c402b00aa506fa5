#include "policyd/http/tls_identity.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/crypto/certificate.h"
#include "common/crypto/keyfile.h"
#include "common/http/api.h"

#include <openssl/pem.h>
#include <openssl/x509.h>
#include <stdlib.h>

#define OWN_FILE \
    "tls.pem" /* The certificate and the key together, so that both or neither exist. */

enum {
    PEM_LIMIT = 256 << 10,
    LIFETIME_DAYS = 20 * 365,
};

static int make_own(const char *path, struct error *error)
{
    struct certificate_request request = {.name = "chock-policyd", .days = LIFETIME_DAYS};
    AUTO_CERTIFICATE struct certificate *certificate = NULL;
    AUTO_BUFFER struct buffer pem = {0};
    if (keyfile_check_path(path, error) < 0 ||
        certificate_create(&request, &certificate, error) < 0) {
        return -1;
    }
    certificate_to_pem(certificate, true, &pem);
    return file_create(path, pem.data, pem.length, 0600, error);
}

static void describe(struct tls_identity *identity, const X509 *certificate, bool pinned)
{
    unsigned char *der = NULL;
    int length = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &der);
    identity->key_pin = api_pin_of(memory_required(der), (size_t)length);
    identity->pin = pinned ? identity->key_pin : NULL;
    OPENSSL_free(der);
    struct tm end = {0};
    ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &end);
    identity->expires_ms = (int64_t)timegm(&end) * 1000;
}

static int check_pair(struct tls_identity *identity, bool pinned, struct error *error)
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
    } else {
        describe(identity, certificate, pinned);
    }
    EVP_PKEY_free(key);
    X509_free(certificate);
    BIO_free(key_text);
    BIO_free(certificate_text);
    return result;
}

static int load(const char *certificate_path, const char *key_path, bool pinned,
                struct tls_identity *identity, struct error *error)
{
    struct tls_identity loaded = {0};
    if (file_read(certificate_path, PEM_LIMIT, &loaded.certificate, error) < 0 ||
        file_read(key_path, PEM_LIMIT, &loaded.key, error) < 0 ||
        text_normalise_saved(&loaded.certificate, error) < 0 ||
        text_normalise_saved(&loaded.key, error) < 0 || check_pair(&loaded, pinned, error) < 0) {
        tls_identity_finish(&loaded);
        return error_wrap(error, "cannot serve TLS with %s", certificate_path);
    }
    *identity = loaded;
    return 0;
}

int tls_identity_load(const char *certificate_path, const char *key_path,
                      struct tls_identity *identity, struct error *error)
{
    return load(certificate_path, key_path, false, identity, error);
}

int tls_identity_load_own(const char *directory, struct tls_identity *identity, struct error *error)
{
    AUTO_FREE char *path = path_join(directory, OWN_FILE);
    if (!file_exists(path) && make_own(path, error) < 0) {
        return -1;
    }
    return load(path, path, true, identity, error);
}

void tls_identity_finish(struct tls_identity *identity)
{
    buffer_finish(&identity->certificate);
    buffer_finish(&identity->key);
    identity->pin = NULL;
    free(STEAL(identity->key_pin));
}
