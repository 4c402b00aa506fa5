#include "common/card/piv.h"

#include "common/base/encoding.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

/* A key's PIN and touch policy, which only the attestation of a slot has. */
#define SLOT_POLICY "1.3.6.1.4.1.41482.3.8"

static void release(X509 **certificate)
{
    X509_free(*certificate);
    ERR_clear_error();
}

static X509 *decode(const char *encoded)
{
    AUTO_BUFFER struct buffer der = {0};
    base64_decode(encoded, BASE64_STANDARD, &der);
    const unsigned char *cursor = (const unsigned char *)buffer_text(&der);
    return d2i_X509(NULL, &cursor, (long)der.length);
}

static X509 *read_pem(const char *pem)
{
    BIO *memory = memory_required(BIO_new_mem_buf(pem, -1));
    X509 *certificate = PEM_read_bio_X509(memory, NULL, NULL, NULL);
    BIO_free(memory);
    return certificate;
}

static bool is_for(X509 *certificate, const struct public_key *key)
{
    const ASN1_BIT_STRING *bits = X509_get0_pubkey_bitstr(certificate);
    return bits != NULL && (size_t)ASN1_STRING_length(bits) == key->length &&
           memcmp(ASN1_STRING_get0_data(bits), key->bytes, key->length) == 0;
}

void piv_find_chain(const struct strings *certificates, const struct public_key *key,
                    struct strings *chain)
{
    CLEANUP(release) X509 *last = NULL;
    for (size_t index = 0; index < certificates->count && chain->count < PIV_LONGEST_CHAIN;) {
        const char *encoded = certificates->items[index++];
        CLEANUP(release) X509 *next = strings_contain(chain, encoded) ? NULL : decode(encoded);
        if (next != NULL &&
            (last == NULL ? is_for(next, key) : X509_verify(last, X509_get0_pubkey(next)) == 1)) {
            strings_add(chain, encoded);
            X509_free(last);
            last = STEAL(next);
            index = 0;
        }
    }
}

/* Some cards' own certificates lack basicConstraints. Nothing else is forgiven. */
static int forgive_the_card(int is_good, X509_STORE_CTX *context)
{
    X509 *current = X509_STORE_CTX_get_current_cert(context);
    return is_good || (X509_STORE_CTX_get_error(context) == X509_V_ERR_INVALID_CA &&
                       X509_STORE_CTX_get_error_depth(context) == 1 &&
                       (X509_get_extension_flags(current) & EXFLAG_BCONS) == 0);
}

/* That leniency must not let an attested key, which signs whatever it is given, attest another. */
static bool has_a_slot_as_issuer(STACK_OF(X509) * chain)
{
    ASN1_OBJECT *policy = memory_required(OBJ_txt2obj(SLOT_POLICY, 1));
    bool found = false;
    for (int depth = 1; depth < sk_X509_num(chain); depth++) {
        found = found || X509_get_ext_by_OBJ(sk_X509_value(chain, depth), policy, -1) >= 0;
    }
    ASN1_OBJECT_free(policy);
    return found;
}

bool piv_verify(const struct strings *chain, const struct public_key *key,
                const struct strings *roots)
{
    CLEANUP(release)
    X509 *leaf =
        chain->count > 0 && chain->count <= PIV_LONGEST_CHAIN ? decode(chain->items[0]) : NULL;
    if (leaf == NULL || !is_for(leaf, key)) {
        return false;
    }
    X509_STORE *trusted = memory_required(X509_STORE_new());
    for (size_t index = 0; index < roots->count; index++) {
        CLEANUP(release) X509 *root = read_pem(roots->items[index]);
        X509_STORE_add_cert(trusted, root);
    }
    STACK_OF(X509) *others = memory_required(sk_X509_new_null());
    for (size_t index = 1; index < chain->count; index++) {
        X509 *other = decode(chain->items[index]);
        if (other != NULL && sk_X509_push(others, other) <= 0) {
            X509_free(other);
        }
    }
    X509_STORE_set_flags(trusted, X509_V_FLAG_NO_CHECK_TIME | X509_V_FLAG_PARTIAL_CHAIN);
    X509_STORE_set_verify_cb(trusted, forgive_the_card);
    X509_STORE_CTX *context = memory_required(X509_STORE_CTX_new());
    bool verified = X509_STORE_CTX_init(context, trusted, leaf, others) == 1 &&
                    X509_verify_cert(context) == 1 &&
                    !has_a_slot_as_issuer(X509_STORE_CTX_get0_chain(context));
    X509_STORE_CTX_free(context);
    sk_X509_pop_free(others, X509_free);
    X509_STORE_free(trusted);
    return verified;
}

int piv_check_root(const char *pem, struct error *error)
{
    CLEANUP(release) X509 *root = read_pem(pem);
    const char *first = strstr(pem, "-----BEGIN");
    if (root == NULL || first == NULL || strstr(first + 1, "-----BEGIN") != NULL) {
        return error_set(error, "expected one certificate in PEM form");
    }
    return 0;
}
