/* Taking one queued log to one destination. */
#pragma once

#include "agentd/fleet/outbox.h"
#include "agentd/fleet/state.h"

#include <stdatomic.h>

enum delivery {
    DELIVERY_DONE,
    DELIVERY_EARLY,       /* The server has yet to get this log's seal. */
    DELIVERY_HOPELESS,    /* The log is missing, damaged or too large. */
    DELIVERY_UNAVAILABLE, /* The destination takes no log at present. */
};

struct carrier {
    struct fleet *fleet;
    struct fleet_worker worker;
    const atomic_bool *cancelled;
};

/* Call it without the fleet's mutex. Anything but DELIVERY_DONE sets the error. */
enum delivery deliver_log(struct carrier *carrier, const struct destination *destination,
                          const char *entry, struct error *error);
