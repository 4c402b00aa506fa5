/*
 * The device's hold on the server's log. It remembers a checkpoint in log.json, and keeps each
 * seal's receipt beside that seal, with its whole bundle if the session changed the project.
 *
 * For the shipping thread alone, with the fleet's mutex held.
 */
#pragma once

#include "agentd/host/fleet/fleet_internals.h"
#include "common/evidence/seal.h"
#include "common/tlog/last_checkpoint.h"

#define RECEIPTS_MEMORY_FILE "log.json"

/* A damaged file is reported, and starts the memory afresh. */
void receipts_load(struct fleet *fleet, struct last_checkpoint *last);

/* Whether the release in force names a log, so that a seal is owed a receipt. */
bool receipts_are_due(const struct fleet *fleet);

/* If the release accepts a break in the log, queues again every seal that had a receipt. */
int receipts_follow_break(struct fleet *fleet, struct last_checkpoint *last, struct error *error);

/* Takes the checkpoint of an answer to POST /v1/seals, and sets or clears `progress.log`. */
int receipts_advance(struct fleet *fleet, struct last_checkpoint *last, const cJSON *answer,
                     struct error *error);

/* Checks that a receipt leads from the seal to the remembered checkpoint. */
int receipts_check(const struct last_checkpoint *last, const cJSON *receipt,
                   const struct seal *seal, struct error *error);

/*
 * Stores a checked receipt, or none, and fetches the bundle. It fails only if a retry might help.
 */
int receipts_keep(struct fleet *fleet, const cJSON *receipt, const struct seal *seal,
                  struct error *error);
