/* A certificate authority that lasts for one session, and that only its sandbox trusts. */
#pragma once

#include "common/base/buffer.h"
#include "common/policy/host.h"

/* Its key never leaves this process's memory. Safe from several threads. */
struct authority;

int authority_create(const char *session, struct authority **authority, struct error *error);

/* In PEM. NULL for NULL. */
const char *authority_certificate(const struct authority *authority);

/* Appends a new certificate for one host, and its key, in PEM. */
int authority_issue(const struct authority *authority, const struct policy_host *host,
                    struct buffer *pem, struct error *error);

/* Takes NULL. */
void authority_destroy(struct authority *authority);
