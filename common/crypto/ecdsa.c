#include "common/crypto/ecdsa.h"

#include <openssl/bn.h>
#include <openssl/ec.h>

enum { HALF = ECDSA_RAW_SIZE / 2 };

bool ecdsa_raw_to_der(const void *raw, size_t length, struct buffer *der)
{
    if (length != ECDSA_RAW_SIZE) {
        return false;
    }
    const unsigned char *bytes = raw;
    ECDSA_SIG *signature = memory_required(ECDSA_SIG_new());
    ECDSA_SIG_set0(signature, memory_required(BN_bin2bn(bytes, HALF, NULL)),
                   memory_required(BN_bin2bn(bytes + HALF, HALF, NULL)));
    unsigned char *encoded = NULL;
    int size = i2d_ECDSA_SIG(signature, &encoded);
    bool appended = size > 0 && buffer_append(der, encoded, (size_t)size);
    OPENSSL_free(encoded);
    ECDSA_SIG_free(signature);
    return appended;
}

bool ecdsa_der_to_raw(const void *der, size_t length, struct buffer *raw)
{
    const unsigned char *cursor = der;
    unsigned char bytes[ECDSA_RAW_SIZE];
    ECDSA_SIG *signature = d2i_ECDSA_SIG(NULL, &cursor, (long)length);
    bool converted = signature != NULL &&
                     BN_bn2binpad(ECDSA_SIG_get0_r(signature), bytes, HALF) == HALF &&
                     BN_bn2binpad(ECDSA_SIG_get0_s(signature), bytes + HALF, HALF) == HALF &&
                     buffer_append(raw, bytes, sizeof(bytes));
    ECDSA_SIG_free(signature);
    return converted;
}
