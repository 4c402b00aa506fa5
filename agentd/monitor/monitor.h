/*
 * The part of a managed agent that stays root. It accepts connections, asks the kernel whose they
 * are, and hands them to the keeper: the unprivileged part, with the key, the logs and the sync.
 * It reads nothing from a user, and from the keeper only the single bytes below.
 */
#pragma once

#include "agentd/state/managed.h"

/* To the keeper: {uid}, with the user's connection and a control socket for it. */
#define MONITOR_CONNECTION "connection"

/* On a control socket, after MONITOR_START: the recorder's end of the link, or an error. */
#define MONITOR_STARTED "started"

/*
 * What the keeper may write to a control socket. It names no user and no process. The monitor
 * closes the socket when the session process has ended, and kills that process if the keeper closes
 * first.
 */
enum monitor_order {
    MONITOR_START = 'S',
    MONITOR_TERMINATE = 'T',
    MONITOR_KILL = 'K',
};

enum { MONITOR_USER_LIMIT = 32 }; /* Of one user's sessions and other connections, at once. */

/* Runs in a child process, as the account. `monitor` is a channel, which closes to say "stop". */
typedef int keeper_function(int monitor, void *context, struct error *error);

/*
 * Starts the keeper, and serves until it has ended. A readable `stops` asks it to. Returns the
 * keeper's exit status, or -1. Like fork, it returns in the keeper too, with that function's
 * result. Call it before starting any thread.
 */
int monitor_run(struct managed_account account, int stops, keeper_function *keeper, void *context,
                struct error *error);
