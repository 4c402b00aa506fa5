/*
 * The part of a bundle that the server's log vouches for: receipts, and what has happened to the
 * keys behind a seal since it was logged. For bundle.c alone.
 */
#pragma once

#include "common/bundle/bundle.h"
#include "common/tlog/receipt.h"
#include "common/tuf/client.h"

/* Who may name a log key. */
struct log_authority {
    const struct tuf_metadata *root; /* The newest that is known, whether pinned or bundled. */
    struct tuf_metadata release;     /* The bundle's word on the latest, if it is believed. */
};

#define AUTO_LOG_AUTHORITY CLEANUP(log_authority_finish)

/* The caller finishes `authority` either way. */
int log_authority_read(const cJSON *bundle, const struct tuf_roots *roots,
                       const struct tuf_metadata *newest_root, struct log_authority *authority,
                       struct error *error);
void log_authority_finish(struct log_authority *authority);

/*
 * Checks the receipt that `holder`, the bundle or one of its ancestors, has for a verified seal,
 * and fails if it has none. It sets what `attestation` says of the log.
 */
int receipt_check_seal(const struct log_authority *authority, const cJSON *holder,
                       const struct seal *seal, const struct tuf_release *release,
                       const struct enrolment *enrolment, struct attestation *attestation,
                       struct error *error);

/* After that: checks that the device's revocation, if the bundle has one, came later. */
int receipt_check_revocation(const struct log_authority *authority, const cJSON *bundle,
                             struct attestation *attestation, struct error *error);
