/* A thread for each connection, and the session process that it may start, ended in good order. */
#pragma once

#include "common/base/error.h"

enum { WORKERS_LIMIT = 256 };

struct workers;
struct worker;

/* Serves one connection. It may close `*channel` early, with fd_close. */
typedef void worker_function(struct worker *worker, int *channel, void *context);

NEVER_NULL struct workers *workers_create(worker_function *function, void *context);

/* Takes over `channel` if it succeeds. */
int workers_add(struct workers *workers, int channel, struct error *error);

/* As launch_session, for a process that is then this worker's to wait for. Fails while stopping. */
int worker_launch_session(struct worker *worker, int client, struct error *error);

/* Asks every session to end, kills those that outlast the grace, and joins every thread. */
void workers_destroy(struct workers *workers, int grace_seconds);
