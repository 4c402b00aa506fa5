/* status.json: how syncing and shipping last went. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

struct sync_progress {
    int64_t release;       /* What the host enforces, while it runs; 0 for none. */
    int64_t last_adopted;  /* The same, but it outlives the loss of the stored release. */
    int64_t last_sync_ms;  /* When the server last confirmed a whole, unexpired chain; or 0. */
    bool revoked;          /* The server said so, and has not answered a sync since. */
    struct error refused;  /* Why the server's latest offer was not taken. */
    struct error outage;   /* Why the latest sync got no answer. */
    struct error shipping; /* Why seals are still in the spool. */
    struct error log;      /* How the server's log contradicts the one that was seen before. */
};

/* A missing or damaged file reads as a device that has never synced. */
void sync_progress_load(const char *directory, struct sync_progress *progress);

int sync_progress_save(const char *directory, const struct sync_progress *progress,
                       struct error *error);
