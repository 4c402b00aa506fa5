/* Making TUF metadata. Each builder returns the part to be signed, for tuf_publish. */
#pragma once

#include "common/tuf/ceilings.h"
#include "common/tuf/metadata.h"

/* A root that gives each role, in the order of enum tuf_role, one key. */
NEVER_NULL cJSON *tuf_build_root(const char *org, const char *org_id,
                                 const struct public_key *const keys[TUF_ROLE_COUNT],
                                 int64_t version, int64_t expires_ms);

/* The root that follows `root`, with the same keys. */
NEVER_NULL cJSON *tuf_build_next_root(const struct tuf_metadata *root, int64_t expires_ms);

/* Gives a role of a root that is being built to these keys, and drops those left without one. */
void tuf_root_set_role(cJSON *body, enum tuf_role role, const struct tuf_role_keys *keys);

/* A release of the organisation that `root` names. `enrolment_keys` is an array of key objects. */
NEVER_NULL cJSON *tuf_build_targets(const struct tuf_metadata *root,
                                    const struct tuf_ceilings *ceilings,
                                    const cJSON *enrolment_keys, int64_t version,
                                    int64_t expires_ms);

/* The snapshot of a targets file, or the timestamp of a snapshot. */
NEVER_NULL cJSON *tuf_build_stamp(const struct tuf_metadata *subject, int64_t version,
                                  int64_t expires_ms);

/* Adds a signature to a file. */
int tuf_countersign(struct tuf_metadata *metadata, const struct signer *signer,
                    struct error *error);

/* Takes `body`, signs it unless `signer` is NULL, and gives the file. */
int tuf_publish(enum tuf_role role, cJSON *body, const struct signer *signer,
                struct tuf_metadata *metadata, struct error *error);
