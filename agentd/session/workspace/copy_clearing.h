/* Taking every trace of a session out of a copy, and keeping the files that it did not touch. */
#pragma once

#include "agentd/session/workspace/manifest.h"
#include "agentd/session/workspace/store.h"

/*
 * Removes from the store's tree each entry of the manifest whose flag in `stays` is not set. A
 * directory that stays and has no original is replaced by a new one with the same entries. Sets the
 * flag in `touched` of all that this changes. The top is made if the manifest is empty.
 */
int copy_clear(const struct store *store, const struct manifest *manifest, const bool *stays,
               bool *touched, struct error *error);
