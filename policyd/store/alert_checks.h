/*
 * Compares what a device has just said with all that it said before, and opens or closes alerts.
 * It never refuses anything: both sides of a conflict are evidence.
 */
#pragma once

#include "common/evidence/seal.h"
#include "policyd/store/database.h"

/* The seals numbered from `first` to `last`. Call it in a transaction. */
int alert_check_seals(struct database *database, int64_t first, int64_t last, struct error *error);

/* A head that is new. Call it in a transaction. */
int alert_check_head(struct database *database, int64_t number, struct error *error);

/* Records that a shipped log does not pass through a head. In a transaction. */
int alert_note_missed_head(struct database *database, const struct seal *seal, int64_t seal_number,
                           int64_t head_number, struct error *error);

/* A running host, as one of its polls describes it. Both times are by the device's clock. */
struct host_instance {
    const char *device;
    const char *peer;
    const char *id; /* Random for each start. */
    int64_t started_ms;
    int64_t now_ms;
};

/* Notices a host that still runs after a later one has started. Not for use in a transaction. */
int alert_check_instance(struct database *database, const struct host_instance *instance,
                         struct error *error);
