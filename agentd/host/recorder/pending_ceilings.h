/*
 * The ceilings that reach a host while one of its sessions runs. The host rings a bell, and the
 * session collects them over its link and logs each as it narrows. The recorder takes a "ceiling"
 * event only for one that it offered, and gives up on a session that leaves one waiting.
 */
#pragma once

#include "agentd/host/recorder/device.h"
#include "agentd/protocol/recorder_link.h"

enum { PENDING_CEILINGS_PATIENCE_SECONDS = 10 };

struct pending_ceiling {
    char *name;
    char *text; /* NULL once the session has logged it. */
    char sha256[SHA256_HEX_SIZE];
    int64_t release;
};

/* Start with a `bell` of -1, or with an eventfd that the session shares. */
struct pending_ceilings {
    int bell;
    struct pending_ceiling *items;
    size_t count;
    int64_t deadline_ms; /* Monotonic; 0 while nothing waits. */
};

/* Offers each of the host's ceilings that a session that began with `info` has yet to see. */
void pending_ceilings_refresh(struct pending_ceilings *pending,
                              const struct recorder_source *source,
                              const struct session_info *info);

/* Sets "ceilings" in an answer: [{name, text, sha256, release}], of those that wait. */
void pending_ceilings_list_waiting(const struct pending_ceilings *pending, cJSON *answer);

/* The pending ceiling that a "ceiling" event names, or NULL if it was never offered. */
struct pending_ceiling *pending_ceilings_find(const struct pending_ceilings *pending,
                                              const cJSON *event);

/* Notes that the session has logged it. */
void pending_ceilings_settle(struct pending_ceilings *pending, struct pending_ceiling *offered);

/* The event to write for it. */
NEVER_NULL cJSON *pending_ceiling_event(const struct pending_ceiling *offered);

void pending_ceilings_finish(struct pending_ceilings *pending);
