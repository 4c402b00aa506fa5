/* Checks what a verified seal claims against its verified release and enrolment. For bundle.c. */
#pragma once

#include "common/bundle/bundle.h"
#include "common/tuf/client.h"

/* Its device, owner, organisation, release and custody. */
int seal_claims_check_identity(const struct seal *seal, const struct enrolment *enrolment,
                               struct error *error);

int seal_claims_check_ceilings(const struct seal *seal, const struct tuf_release *release,
                               struct error *error);

/* Gives the level of the envelope's keys, and fails if the ceilings demand a higher one. */
int seal_claims_check_level(const char *envelope, const struct public_key *device,
                            const struct tuf_release *release, enum key_level *level,
                            struct error *error);

/* Warns if the session lacked a ceiling that its invite implies, unless a move explains that. */
int seal_claims_check_groups(const struct seal *seal, const struct tuf_release *release,
                             const struct enrolment *enrolment, const cJSON *moves,
                             struct strings *warnings, struct error *error);
