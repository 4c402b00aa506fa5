/* A thread for each connection, and the session process that it may start, ended in good order. */
#pragma once

#include "agentd/protocol/host_messages.h"
#include "common/base/error.h"

struct workers;
struct worker;
struct connection;

/* Serves one connection. It may close the channel early, with fd_close. */
typedef void worker_function(struct worker *worker, struct connection *connection, void *context);

NEVER_NULL struct workers *workers_create(worker_function *function, void *context);

struct connection {
    int channel;
    unsigned uid;
    int control; /* The monitor's socket for orders about its session. */
};

/* Takes over both descriptors if it succeeds. */
int workers_add(struct workers *workers, struct connection connection, struct error *error);

/* Starts a session process on the connection, and lends its link. Fails while stopping. */
int worker_launch_session(struct worker *worker, struct error *error);

void worker_kill_session(struct worker *worker);

/* Asks every session to end, kills those that outlast the grace, and joins every thread. */
void workers_destroy(struct workers *workers, int grace_seconds);
