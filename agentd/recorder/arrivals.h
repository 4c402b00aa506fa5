/*
 * The ceilings that reach a host while one of its sessions runs. The host rings a bell, and the
 * session collects them over its link and logs each as it narrows. The recorder takes a "ceiling"
 * event only for one that it offered, and gives up on a session that leaves one waiting.
 */
#pragma once

#include "agentd/recorder/device.h"
#include "agentd/recorder/link.h"

enum { ARRIVALS_PATIENCE_SECONDS = 10 };

struct arrival {
    char *name;
    char *text; /* NULL once the session has logged it. */
    char sha256[SHA256_HEX_SIZE];
    int64_t release;
};

/* Start with a `bell` of -1, or with an eventfd that the session shares. */
struct arrivals {
    int bell;
    struct arrival *items;
    size_t count;
    int64_t deadline_ms; /* Monotonic; 0 while nothing waits. */
};

/* Offers each of the host's ceilings that a session with this welcome has yet to see. */
void arrivals_refresh(struct arrivals *arrivals, const struct recorder_source *source,
                      const struct link_welcome *welcome);

/* Sets "ceilings" in an answer: [{name, text, sha256, release}], of those that wait. */
void arrivals_list_waiting(const struct arrivals *arrivals, cJSON *answer);

/* The arrival that a "ceiling" event names, or NULL if it was never offered. */
struct arrival *arrivals_find(const struct arrivals *arrivals, const cJSON *event);

/* Notes that the session has logged it. */
void arrivals_settle(struct arrivals *arrivals, struct arrival *arrival);

/* The event to write for it. */
NEVER_NULL cJSON *arrival_event(const struct arrival *arrival);

void arrivals_finish(struct arrivals *arrivals);
