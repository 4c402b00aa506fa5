/*
 * An attestation bundle: a seal, with everything that ties it to an organisation's root. Checking
 * one does no I/O and ignores expiry, since evidence outlives metadata. Unknown fields are ignored.
 */
#pragma once

#include "common/card/level.h"
#include "common/evidence/chain.h"
#include "common/evidence/seal.h"
#include "common/tuf/enrolment.h"
#include "common/tuf/roots.h"

enum {
    BUNDLE_VERSION = 1,
    BUNDLE_LIMIT = 64 << 20,
    BUNDLE_MAX_ANCESTORS = 16,
    BUNDLE_MAX_MOVES = 64,
    BUNDLE_MAX_HEADS = 1024,
};

/* What a bundle proves. Its pointers lead into the bundle. */
struct attestation {
    struct enrolment enrolment;
    struct seal seal;
    enum key_level level;
    struct strings ancestors; /* The sessions that it continues, nearest first. */
    struct strings warnings;  /* What the bundle leaves open. */
    struct strings notes;     /* What has happened to its keys since. */

    struct chain *heads; /* What the device signed while the session ran, shortest first. */
    size_t head_count;

    int64_t log_index;  /* Of the seal's entry in the server's log. */
    int64_t logged_ms;  /* By the server's clock. */
    int64_t revoked_ms; /* When the device was revoked, after the seal was logged; or 0. */
};

#define AUTO_ATTESTATION CLEANUP(attestation_finish)

/* Checks every link from the pinned root, which is all that `roots` holds at first, to the seal. */
int bundle_verify(const cJSON *bundle, struct tuf_roots *roots, struct attestation *attestation,
                  struct error *error);

/* As bundle_verify. It appends {name, text, passed} to `steps` for each check that it reaches. */
int bundle_verify_steps(const cJSON *bundle, struct tuf_roots *roots,
                        struct attestation *attestation, cJSON *steps, struct error *error);

void attestation_finish(struct attestation *attestation);

/* Adds the groups whose ceilings a seal says were in force. */
void bundle_seal_groups(const struct seal *seal, struct strings *groups);

/* Whether `text` could be a commit's id, or the first seven or more digits of one. */
bool bundle_is_commit(const char *text);
