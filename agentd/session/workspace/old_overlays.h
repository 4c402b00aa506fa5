/*
 * Release 0.2.0 overlaid every ignored directory, and kept what a session wrote there outside the
 * tree. Today an overlay's upper layer is its own directory in the tree.
 */
#pragma once

#include "agentd/session/workspace/manifest.h"
#include "agentd/session/workspace/record.h"
#include "agentd/session/workspace/store.h"

/* Moves those layers into the tree, and marks their directories in the manifest as ignored. */
int old_overlays_migrate(const struct store *store, const struct record *record,
                         struct manifest *manifest, struct error *error);
