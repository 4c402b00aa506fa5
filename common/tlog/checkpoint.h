/*
 * C2SP checkpoints: an origin, a size and a root hash on three lines, in a signed note. The origin,
 * which also names the Ed25519 key, is "chock/" and the organisation's id.
 */
#pragma once

#include "common/crypto/key.h"
#include "common/tlog/merkle.h"

enum { CHECKPOINT_LIMIT = 16 << 10 };

/* The key as tools for signed notes take it: "ORIGIN+ID+KEY". */
NEVER_NULL char *checkpoint_verifier(const char *org_id, const struct public_key *key);

int checkpoint_sign(const char *org_id, const struct merkle_head *head, const struct signer *signer,
                    char **note, struct error *error);

/* Checks the form and the origin, and no signature. */
int checkpoint_parse(const char *note, const char *org_id, struct merkle_head *head,
                     struct error *error);

/* Signatures by others, such as witnesses, are passed over. */
bool checkpoint_is_signed_by(const char *note, const char *org_id, const struct public_key *key);
