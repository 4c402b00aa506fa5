/* Asking this machine's host for a session, a ceiling, or anything that needs the device's key. */
#pragma once

#include "agentd/state/host_place.h"
#include "agentd/state/programs.h"
#include "common/crypto/key.h"

/*
 * Returns a channel whose other end is SESSION_CLIENT_FD of a new session process. The host starts
 * that process if this machine has one. Otherwise it is started from here, with a local recorder.
 * Both are detached from the terminal and outlive the caller, so that the log is always sealed.
 * It may fork, so call it before starting any thread.
 */
int host_connect(struct error *error);

/*
 * What a session starting now would be told, without starting one: `session` and `log_path` are
 * NULL, and so is `org` on a machine that is not enrolled. Fails where host_connect would refuse.
 */
int host_fetch_ceilings(struct session_info *info, struct error *error);

/* Has this machine's host close and seal the log of a crashed session, given by its full id. */
int host_seal_session(const char *session, struct error *error);

/* Has it add a card's signature, which `offered` holds, to the seal of a session. */
int host_countersign(const char *session, const char *offered, struct error *error);

/* The public key that a host seals with. `error->number` is ENOENT if it has none yet. */
int host_trusted_key(const struct host_place *place, struct public_key *key, struct error *error);

/* These two ask the host of a place. `error->number` is ECONNREFUSED if it is not running. */
int host_fetch_status(const struct host_place *place, cJSON **report, struct error *error);
int host_import(const struct host_place *place, const cJSON *files, int64_t *release,
                struct error *error);
