/*
 * The server's own signing keys. The first of each role is a file. A later one is derived from that
 * file and a fresh salt in the database, so replicas agree on it, the database alone does not give
 * it away, and neither does a copy of both from before the rotation. Log keys are all derived from
 * the timestamp file, the first with a fixed salt.
 */
#pragma once

#include "common/tuf/metadata.h"
#include "policyd/server/request.h"

/* The snapshot or timestamp key that the newest root names. ERROR_MISSING_KEY if the server lacks
 * it. */
int keys_current(struct server *server, enum tuf_role role, struct signer **signer,
                 struct error *error);

/* ERROR_MISSING_KEY if the server lacks the log key that a release names. */
int keys_find_log_key(struct server *server, const struct public_key *named, struct signer **signer,
                      struct error *error);

/* The key object that a release should name, if none has yet named a log key. */
NEVER_NULL cJSON *keys_first_log_key(const struct server *server);

/* POST /v1/keys: makes a key for a root or a release to name. */
int handle_new_key(struct request *request, struct error *error);

/* GET /v1/keys: the invites and moves that a retiring enrolment key may have signed. */
int handle_keys(struct request *request, struct error *error);

/* GET /v1/identity: see common/tuf/pins.h. */
int handle_identity(struct request *request, struct error *error);
