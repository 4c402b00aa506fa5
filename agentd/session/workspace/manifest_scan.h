/* Reading a copy as it is now. Whatever its owner cannot read is first made readable. */
#pragma once

#include "agentd/session/workspace/manifest.h"

/* Lists all of it, with stamps and no more. */
int manifest_scan(const char *tree, struct manifest *manifest, struct error *error);

/*
 * Lists only what differs from `manifest`. An entry that has gone has no stamp. `suspects`, unless
 * NULL, has a flag for each entry of the manifest, and the others are taken to be the same.
 */
int manifest_scan_difference(const struct manifest *manifest, const char *tree,
                             const bool *suspects, struct manifest *difference,
                             struct error *error);

/*
 * Waits until the file system's clock has passed every time in a manifest, so that the next write
 * to any entry changes its stamp. `probe` is a file on the same file system, whose times it sets.
 */
int manifest_settle(const struct manifest *manifest, int probe, struct error *error);
