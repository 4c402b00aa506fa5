/* The host's answers to the requests of agentd/protocol/host_messages.h. */
#pragma once

#include "agentd/host/fleet/fleet.h"
#include "agentd/host/main/workers.h"
#include "agentd/host/recorder/device.h"

struct host {
    struct fleet *fleet;
    struct recorder_device device;
    const char *machine_root; /* The digest of a managed machine's root; NULL on any other. */
    void (*report)(const char *line); /* Told of each session that could not be recorded. */
};

/* A worker_function whose context is a `struct host`. It returns when the session is sealed. */
void host_answer(struct worker *worker, struct connection *connection, void *context);
