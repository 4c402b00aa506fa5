/* The part of a copy's work that a build or an install would make again, and that may expire. */
#pragma once

#include "agentd/session/workspace/manifest_changes.h"
#include "agentd/session/workspace/store.h"

/* Adds paths that cover `changes->built` and no other change: directories where that can be. */
void kept_output_find(const struct manifest *baseline, const struct manifest_changes *changes,
                      struct strings *output);

/* Saves them with the copy, as STORE_OUTPUT. */
int kept_output_save(const struct store *store, const struct strings *output, struct error *error);

/* Adds the saved paths, if there are any. */
int kept_output_read(const struct store *store, struct strings *output, struct error *error);
