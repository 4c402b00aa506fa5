/*
 * The server's own signing keys. The first of each role is a file. A later one is derived from that
 * file and a fresh salt in the database, so replicas agree on it, the database alone does not give
 * it away, and neither does a copy of both from before the rotation. Log keys are all derived from
 * the timestamp file, the first with a fixed salt.
 */
#pragma once

#include "common/tuf/metadata.h"
#include "policyd/http/server.h"

/* The snapshot or timestamp key that the newest root names. ERROR_MISSING_KEY if the server lacks
 * it. */
int server_keys_current(struct server *server, enum tuf_role role, struct signer **signer,
                        struct error *error);

/* ERROR_MISSING_KEY if the server lacks the log key that a release names. */
int server_keys_find_log_key(struct server *server, const struct public_key *named,
                             struct signer **signer, struct error *error);

/* The key object that a release should name, if none has yet named a log key. */
NEVER_NULL cJSON *server_keys_first_log_key(const struct server *server);

/* Makes a key for a root or a release to name. A log key's role is TUF_TIMESTAMP. */
int server_keys_make(struct server *server, enum tuf_role role, struct public_key *key,
                     struct error *error);
