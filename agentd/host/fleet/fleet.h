/*
 * This machine as a member of a fleet: its identity, the ceilings that it has verified, and the
 * seals that it owes the server. Between opening and closing, any thread may call any function.
 *
 * In the state directory this module owns device.pem, enrolment.json, trust.json, status.json,
 * pins.json, log.json, revoked, fleet.lock, spool/ and heads/.
 */
#pragma once

#include "common/base/json.h"
#include "common/crypto/key.h"

struct fleet;

#define AUTO_FLEET CLEANUP(fleet_close)

/*
 * Locks an enrolled state directory and verifies the ceilings kept there. Fails if it is not
 * enrolled (ENOENT) or is in use (EWOULDBLOCK). A damaged or missing ceiling is no failure here:
 * fleet_ceilings reports it, and the next sync repairs it.
 */
int fleet_open(const char *directory, struct fleet **fleet, struct error *error);

/* These stay the same until fleet_close. */
const char *fleet_device(const struct fleet *fleet);
const char *fleet_org(const struct fleet *fleet);
const char *fleet_owner(const struct fleet *fleet); /* NULL if the invite named nobody. */
const struct signer *fleet_signer(const struct fleet *fleet);

/* Whether a root, by its digest, is the one that the device pinned or a successor of it. */
bool fleet_trusts_root(struct fleet *fleet, const char *digest);

/* Whether the invite was a managed one. Only then does a verifier believe "custody": "agent". */
bool fleet_is_managed(const struct fleet *fleet);

/*
 * Starts the threads that sync and ship. They call `report`, which may be
 * NULL, with one line whenever the release changes or a problem comes or goes. `doctor`, for
 * the server, is "ready" or why no sandbox can be made.
 */
int fleet_start(struct fleet *fleet, const char *doctor, void (*report)(const char *line),
                struct error *error);

/* Cancels any request in progress and joins the threads. Unshipped seals stay in the spool. */
void fleet_stop(struct fleet *fleet);

/* Stops, unlocks and frees `*fleet`, and sets it to NULL. */
void fleet_close(struct fleet **fleet);

struct fleet_ceiling {
    char *name; /* "org.zon" or "groups/NAME.zon". */
    char *text;
};

/* A copy of what binds at one moment. */
struct fleet_ceilings {
    int64_t release;
    bool revoked;                /* The server has refused this device for good. */
    struct fleet_ceiling *items; /* org.zon comes first. */
    size_t count;
    struct strings warnings; /* For the user, such as a stale ceiling or a refused update. */
};

#define AUTO_FLEET_CEILINGS CLEANUP(fleet_ceilings_finish)

/*
 * The ceilings for a new session. Fails with the reason why none may start: nothing is verified
 * yet, this version cannot read a ceiling, the device is revoked, or .max_offline has passed. Just
 * after fleet_start it waits up to three seconds for the first sync before it refuses.
 */
int fleet_ceilings(struct fleet *fleet, struct fleet_ceilings *ceilings, struct error *error);

/* The ceilings last verified, whether or not a session may start under them. */
void fleet_current(struct fleet *fleet, struct fleet_ceilings *ceilings);
void fleet_ceilings_finish(struct fleet_ceilings *ceilings);

/*
 * Returns an eventfd that is written at each update or revocation, until fleet_unwatch closes it.
 */
int fleet_watch(struct fleet *fleet, struct error *error);
void fleet_unwatch(struct fleet *fleet, int watch);

/*
 * Takes the files of a mirror, checked as an offer from the server is, and gives the release then
 * in force. The device stays in its groups, or before any release is in those of its invite.
 */
int fleet_import(struct fleet *fleet, const cJSON *files, int64_t *release, struct error *error);

/*
 * Queues a seal, the JSON text of its DSSE envelope, and returns once that is durable. Queueing the
 * same seal again is harmless, even after it was shipped. Under `.ship = .none` it does nothing.
 */
int fleet_spool(struct fleet *fleet, const char *envelope, size_t length, struct error *error);

/* As fleet_spool, for a signed head. A failure is only reported, since a later head makes up. */
void fleet_spool_head(struct fleet *fleet, const char *envelope, size_t length);
