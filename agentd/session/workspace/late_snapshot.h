/*
 * Taking a copy's snapshot on another thread, while the session builds its sandbox. No command may
 * run there until the wait has succeeded, since git reads the copy's files on the host.
 */
#pragma once

#include "agentd/session/workspace/project_scan.h"
#include "agentd/session/workspace/workspace.h"

struct late_snapshot;

/*
 * Takes the scan over, and saves the record when it has the snapshot. What the other arguments
 * point to must last until the wait, and the record must not change.
 */
NEVER_NULL struct late_snapshot *late_snapshot_start(const struct workspace_request *request,
                                                     const struct store *store,
                                                     struct project_scan *scan,
                                                     struct record *record);

/* Waits for `*held`, if set, frees it and clears it. After a failure the copy has been removed. */
int late_snapshot_wait(struct late_snapshot **held, struct error *error);
