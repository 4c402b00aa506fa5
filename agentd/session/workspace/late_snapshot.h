/*
 * Taking a copy's snapshot and saving its description on other threads, while the session builds
 * its sandbox. No command may run there until the wait has succeeded, since git reads the copy's
 * files on the host.
 */
#pragma once

#include "agentd/session/workspace/git_copy.h"
#include "agentd/session/workspace/manifest.h"

struct late_snapshot;

/* Sets the record's `start`, and nothing else. What the arguments point to must last until the
 * wait. */
NEVER_NULL struct late_snapshot *late_snapshot_start(const struct git_copy_request *request,
                                                     struct record *record);

/* Saves the manifest, and then the record with its snapshot. Neither may change until the wait. */
void late_snapshot_save(struct late_snapshot *late, const struct manifest *manifest);

/* Waits for `*held`, if set, frees it and clears it. After a failure the copy has been removed. */
int late_snapshot_wait(struct late_snapshot **held, struct error *error);
