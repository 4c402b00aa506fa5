/* Questions about the fleet as a whole. */
#pragma once

#include "policyd/store/database.h"

/*
 * What tells a replica that it is behind: {timestamp, revision, audited, reload}. `timestamp` is
 * the metadata's text, `revision` the highest of any device, and `audited` the last number in the
 * audit table. `reload` is that of an act after `audited_before` that may have changed the
 * repository.
 */
int store_progress(struct database *database, int64_t audited_before, cJSON **progress,
                   struct error *error);

/* {devices, revoked, behind, stale, troubled, seals}. Only `revoked` counts revoked devices. */
int store_totals(struct database *database, int64_t stale_before_ms, cJSON **totals,
                 struct error *error);
