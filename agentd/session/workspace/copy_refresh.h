/* Bringing a session's directory to the state of the project, from nothing or from a spare copy. */
#pragma once

#include "agentd/session/workspace/fingerprint.h"
#include "agentd/session/workspace/late_snapshot.h"
#include "agentd/session/workspace/manifest.h"
#include "agentd/session/workspace/project_scan.h"
#include "agentd/session/workspace/record.h"
#include "agentd/session/workspace/store.h"
#include "agentd/session/workspace/workspace.h"

/*
 * Takes the scan, leaves the tree, its repositories and its manifest in place, and sets the
 * record's `fingerprint` and `start`. A spare is checked entry by entry, and whatever a session
 * did in it is undone. If the request lets it leave the snapshot running and the manifest unsaved,
 * it sets `*late`, even if it then fails.
 */
int copy_refresh(const struct workspace_request *request, const struct store *store,
                 struct project_scan *scan, struct record *record, struct manifest *manifest,
                 struct late_snapshot **late, struct error *error);

int copy_read_manifest(const struct store *store, struct manifest *manifest, struct error *error);

/* Returns once any later change in the copy will show against the manifest. */
int copy_save_manifest(const struct store *store, const struct manifest *manifest,
                       struct error *error);
