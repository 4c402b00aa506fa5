/*
 * What people have signed about the server's log: the field "log" of a release's extension, which
 * each new root repeats. It has `key` and `retired_keys`. Once an administrator has accepted a
 * break in the log it also has `epoch`, the number of such breaks, and `start`, the tree that the
 * log goes on from.
 */
#pragma once

#include "common/tlog/checkpoint.h"
#include "common/tuf/metadata.h"

#define CHARTER_FIELD "log"

/* NULL if the metadata is empty, or names no log. */
const cJSON *charter_of(const struct tuf_metadata *metadata);

/* The key that signs checkpoints now. */
int charter_key(const cJSON *charter, struct public_key *key, struct error *error);

enum charter_signer { CHARTER_UNKNOWN_KEY, CHARTER_CURRENT_KEY, CHARTER_RETIRED_KEY };

/* Which of the keys that `metadata` names has signed a checkpoint. */
enum charter_signer charter_signer_of(const struct tuf_metadata *metadata, const char *note);

/* Reads a checkpoint that the current key has signed. */
int charter_open(const struct tuf_metadata *metadata, const char *note, struct merkle_head *head,
                 struct error *error);

int64_t charter_epoch(const cJSON *charter);

/* The empty tree, if no break has been accepted. */
struct merkle_head charter_start(const cJSON *charter);

/* Names a key in the extension of a release that is being built, and retires the one before. */
void charter_set_key(cJSON *extension, const struct public_key *key);

/* Accepts a break, in an extension that names a key. */
void charter_restart(cJSON *extension, const struct merkle_head *start);
