/*
 * The monitor accepts connections, asks the kernel whose they are, and hands them to the host: the
 * confined process with the key, the logs and the sync. It starts session processes when the host
 * says so. On a managed machine it stays root. It then reads nothing from a user, and from the host
 * only the single bytes below.
 */
#pragma once

#include "common/base/error.h"

/*
 * From the host, unless the machine is managed: the listening socket. Only the holder of the state
 * directory's lock may replace that.
 */
#define MONITOR_LISTENER "listener"

/* To the host: {uid}, with the user's connection and a control socket for it. */
#define MONITOR_CONNECTION "connection"

/* On a control socket, after MONITOR_START: the recorder's end of the link, or an error. */
#define MONITOR_STARTED "started"

/*
 * What the host may write to a control socket. It names no user and no process. The monitor
 * closes the socket when the session process has ended, and kills that process if the host closes
 * first.
 */
enum monitor_order {
    MONITOR_START = 'S',
    MONITOR_TERMINATE = 'T',
    MONITOR_KILL = 'K',
};

enum { MONITOR_USER_LIMIT = 32 }; /* Of one user's connections to a managed machine. */

/*
 * `chock-agentd serve`. Starts the host, and serves until that has ended. `state` is the --state
 * option, or NULL. Returns the host's exit status, or -1.
 */
int monitor_run(const char *state, struct error *error);
