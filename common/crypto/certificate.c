#include "common/crypto/certificate.h"

#include "common/crypto/random.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

enum { DAY_S = 24 * 60 * 60 };

struct certificate {
    X509 *x509;
    EVP_PKEY *key;
};

/* Strict clients, Python among them, want all of these. */
static bool add_extensions(const struct certificate_request *request, X509 *x509, X509 *issuer)
{
    const struct {
        int kind;
        const char *value;
    } extensions[] = {
        {NID_basic_constraints,
         request->is_authority ? "critical,CA:TRUE,pathlen:0" : "critical,CA:FALSE"},
        {NID_key_usage,
         request->is_authority ? "critical,keyCertSign" : "critical,digitalSignature"},
        {NID_ext_key_usage, request->is_authority ? NULL : "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, request->issuer != NULL ? "keyid:always" : NULL},
        {NID_subject_alt_name, request->alternative_name},
    };
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, x509, NULL, NULL, 0);
    bool added = true;
    for (size_t index = 0; index < ARRAY_LENGTH(extensions) && added; index++) {
        if (extensions[index].value != NULL) {
            X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, extensions[index].kind,
                                                            extensions[index].value);
            added = extension != NULL && X509_add_ext(x509, extension, -1) == 1;
            X509_EXTENSION_free(extension);
        }
    }
    return added;
}

static bool fill(const struct certificate_request *request, const struct certificate *made)
{
    const struct certificate *issuer = request->issuer != NULL ? request->issuer : made;
    X509 *x509 = made->x509;
    uint64_t serial = 0;
    random_bytes(&serial, sizeof(serial));
    return X509_set_version(x509, X509_VERSION_3) == 1 &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(x509), serial | 1) == 1 &&
           X509_gmtime_adj(X509_getm_notBefore(x509), -DAY_S) != NULL &&
           X509_time_adj_ex(X509_getm_notAfter(x509), request->days, 0, NULL) != NULL &&
           X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), "CN", MBSTRING_ASC,
                                      (const unsigned char *)request->name, -1, -1, 0) == 1 &&
           X509_set_issuer_name(x509, X509_get_subject_name(issuer->x509)) == 1 &&
           X509_set_pubkey(x509, made->key) == 1 && add_extensions(request, x509, issuer->x509) &&
           X509_sign(x509, issuer->key, EVP_sha256()) > 0;
}

int certificate_create(const struct certificate_request *request, struct certificate **certificate,
                       struct error *error)
{
    AUTO_CERTIFICATE struct certificate *made = xmalloc(sizeof(*made));
    *made = (struct certificate){memory_required(X509_new()), EVP_EC_gen("P-256")};
    if (made->key == NULL || !fill(request, made)) {
        return error_set(error, "OpenSSL cannot make a certificate");
    }
    *certificate = STEAL(made);
    return 0;
}

void certificate_to_pem(const struct certificate *certificate, bool with_key, struct buffer *pem)
{
    BIO *memory = memory_required(BIO_new(BIO_s_secmem()));
    bool written = PEM_write_bio_X509(memory, certificate->x509) == 1 &&
                   (!with_key || PEM_write_bio_PrivateKey(memory, certificate->key, NULL, NULL, 0,
                                                          NULL, NULL) == 1);
    char *text = NULL;
    long length = BIO_get_mem_data(memory, &text);
    buffer_append(pem, memory_required(written ? text : NULL), (size_t)length);
    BIO_free(memory);
}

void certificate_release(struct certificate **certificate)
{
    AUTO_FREE struct certificate *released = STEAL(*certificate);
    if (released != NULL) {
        X509_free(released->x509);
        EVP_PKEY_free(released->key);
    }
}
