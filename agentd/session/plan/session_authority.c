#include "agentd/session/plan/session_authority.h"

#include "common/crypto/certificate.h"

#include <stdlib.h>

enum { LIFETIME_DAYS = 90 };

struct authority {
    struct certificate *own;
    struct buffer pem;
};

int authority_create(const char *session, struct authority **authority, struct error *error)
{
    AUTO_FREE char *name = xasprintf("Chock session %s", session);
    struct certificate_request request = {
        .name = name, .days = LIFETIME_DAYS, .is_authority = true};
    struct certificate *own = NULL;
    if (certificate_create(&request, &own, error) < 0) {
        return -1;
    }
    *authority = xmalloc(sizeof(**authority));
    (*authority)->own = own;
    certificate_to_pem(own, false, &(*authority)->pem);
    return 0;
}

const char *authority_certificate(const struct authority *authority)
{
    return authority != NULL ? buffer_text(&authority->pem) : NULL;
}

int authority_issue(const struct authority *authority, const struct policy_host *host,
                    struct buffer *pem, struct error *error)
{
    AUTO_FREE char *alternative = xasprintf("%s:%s", host->is_address ? "IP" : "DNS", host->name);
    struct certificate_request request = {
        .name = "Chock relay",
        .alternative_name = alternative,
        .days = LIFETIME_DAYS,
        .issuer = authority->own,
    };
    AUTO_CERTIFICATE struct certificate *issued = NULL;
    if (certificate_create(&request, &issued, error) < 0) {
        return -1;
    }
    certificate_to_pem(issued, true, pem);
    return 0;
}

void authority_destroy(struct authority *authority)
{
    if (authority != NULL) {
        certificate_release(&authority->own);
        buffer_finish(&authority->pem);
        free(authority);
    }
}
