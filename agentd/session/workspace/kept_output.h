/* The part of a copy's work that a build or an install would make again, and that may expire. */
#pragma once

#include "agentd/session/workspace/manifest_changes.h"
#include "agentd/session/workspace/store.h"

/*
 * Divides `changes->built` into two sorted lists. `spared` gets the files that someone may have
 * written by hand. `output` covers the rest and no other change, with directories where it can.
 */
void kept_output_find(const struct manifest *baseline, const struct manifest *difference,
                      const struct manifest_changes *changes, struct strings *output,
                      struct strings *spared);

/* Saves `output` with the copy, as STORE_OUTPUT. `difference` gives their size. */
int kept_output_save(const struct store *store, const struct strings *output,
                     const struct manifest *difference, struct error *error);

/* About how much of the disk the saved paths take. */
uint64_t kept_output_bytes(const struct store *store);

/* Removes the saved paths from a copy that the caller has locked, and from its baseline. */
int kept_output_remove(const struct store *store, struct error *error);
