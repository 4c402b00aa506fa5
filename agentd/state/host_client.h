/* How chock reaches a new session process. */
#pragma once

#include "agentd/protocol/recorder_link.h"
#include "agentd/state/host_place.h"

/* The hidden subcommand, in both programs, that is the session process, and what it is given. */
#define SESSION_PROCESS_COMMAND "session-process"
#define SESSION_FOR_CALLER "for-caller"
enum {
    SESSION_CLIENT_FD = 3,
    SESSION_RECORDER_FD = 4,
};

/*
 * Returns a channel whose other end is SESSION_CLIENT_FD of a new session process. The agent starts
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

/* These two ask the agent of a place. `error->number` is ECONNREFUSED if it is not running. */
int host_fetch_status(const struct host_place *place, cJSON **report, struct error *error);
int host_import(const struct host_place *place, const cJSON *files, int64_t *release,
                struct error *error);
