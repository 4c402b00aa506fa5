/* Making X.509 certificates, each with a new P-256 key. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

struct certificate;

#define AUTO_CERTIFICATE CLEANUP(certificate_release)

struct certificate_request {
    const char *name;
    const char *alternative_name;     /* "DNS:HOST" or "IP:ADDRESS"; may be NULL. */
    const struct certificate *issuer; /* NULL: it signs itself. */
    int days;
    bool is_authority; /* Otherwise it is for a TLS server. */
};

int certificate_create(const struct certificate_request *request, struct certificate **certificate,
                       struct error *error);

void certificate_to_pem(const struct certificate *certificate, bool with_key, struct buffer *pem);

/* Frees `*certificate` and sets it to NULL. */
void certificate_release(struct certificate **certificate);
