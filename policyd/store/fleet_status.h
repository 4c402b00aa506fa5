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

enum { STATUS_SILENCES = 3 };

/*
 * [{enforced, devices, troubled, silent_0, silent_1, silent_2}] for each release that devices
 * enforce, newest first, without the revoked. Each silent_N counts those unheard since that time.
 */
int store_devices_by_release(struct database *database,
                             const int64_t silent_since_ms[STATUS_SILENCES], cJSON **rows,
                             struct error *error);
