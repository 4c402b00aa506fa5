/*
 * A move: an enrolment key's word that a device now belongs in these groups, in place of those of
 * its invite. With it, a verifier can tell an administrator's change from a server's lie.
 */
#pragma once

#include "common/tuf/enrolment.h"

/* After parsing, its pointers lead into the document. */
struct move {
    struct public_key key; /* The signer. */
    const char *org_id;
    const char *device;
    struct strings groups;
    int64_t issued_ms;
};

#define AUTO_MOVE CLEANUP(move_finish)

/* Ignores `key`. Fails rather than sign what move_parse would refuse. */
int move_sign(const struct move *move, const struct signer *enrolment_key, cJSON **document,
              struct error *error);

/* Checks the form, and that `key` signed it. The caller finishes `move` either way. */
int move_parse(const cJSON *document, struct move *move, struct error *error);

/* Whether an enrolment key of verified `targets` metadata vouches for the move in `document`. */
bool move_is_authorised(const struct move *move, const cJSON *document,
                        const struct tuf_metadata *targets);

void move_finish(struct move *move);
