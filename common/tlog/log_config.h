/*
 * What people have signed about the server's log: the field "log" of a release's extension, which
 * each new root repeats. It has `key` and `retired_keys`. Once an administrator has accepted a
 * break in the log it also has `epoch`, the number of such breaks, and `start`, the tree that the
 * log goes on from.
 */
#pragma once

#include "common/tlog/checkpoint.h"
#include "common/tuf/metadata.h"

#define LOG_CONFIG_FIELD "log"

/* NULL if the metadata is empty, or names no log. */
const cJSON *log_config_of(const struct tuf_metadata *metadata);

/* The key that signs checkpoints now. */
int log_config_key(const cJSON *config, struct public_key *key, struct error *error);

enum log_config_signer { LOG_CONFIG_UNKNOWN_KEY, LOG_CONFIG_CURRENT_KEY, LOG_CONFIG_RETIRED_KEY };

/* Which of the keys that `metadata` names has signed a checkpoint. */
enum log_config_signer log_config_signer_of(const struct tuf_metadata *metadata, const char *note);

/* Reads a checkpoint that the current key has signed. */
int log_config_open(const struct tuf_metadata *metadata, const char *note, struct merkle_head *head,
                    struct error *error);

int64_t log_config_epoch(const cJSON *config);

/* The empty tree, if no break has been accepted. */
struct merkle_head log_config_start(const cJSON *config);

/* Names a key in the extension of a release that is being built, and retires the one before. */
void log_config_set_key(cJSON *extension, const struct public_key *key);

/* Accepts a break, in an extension that names a key. */
void log_config_restart(cJSON *extension, const struct merkle_head *start);
