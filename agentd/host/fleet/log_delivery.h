/* Taking one queued log to one destination. */
#pragma once

#include "agentd/host/fleet/fleet_internals.h"
#include "agentd/state/outbox.h"

#include <stdatomic.h>

enum log_delivery {
    LOG_DELIVERY_DONE,
    LOG_DELIVERY_EARLY,       /* The server has yet to get this log's seal. */
    LOG_DELIVERY_HOPELESS,    /* The log is missing, damaged or too large. */
    LOG_DELIVERY_UNAVAILABLE, /* The destination takes no log at present. */
};

struct carrier {
    struct fleet *fleet;
    struct fleet_worker worker;
    int sinks; /* The channel to the sink writer. */
    const atomic_bool *cancelled;
};

/* Call it without the fleet's mutex. Anything but LOG_DELIVERY_DONE sets the error. */
enum log_delivery deliver_log(struct carrier *carrier, const struct destination *destination,
                              const char *entry, struct error *error);
