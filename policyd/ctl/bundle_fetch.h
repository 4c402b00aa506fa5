/* Fetches an audit's bundles. Neither source is trusted: evidence_set_add verifies each one. */
#pragma once

#include "common/history/git_reader.h"
#include "policyd/audit/evidence.h"
#include "policyd/ctl/profile.h"

/*
 * Each adds the bundles whose seals have any of these references, which are sorted. `taken` is the
 * caller's, and lets a second call fetch only what is new.
 */
int bundle_fetch_from_server(struct profile *profile, const struct strings *references,
                             struct strings *taken, struct evidence_set *evidence_set,
                             struct error *error);
int bundle_fetch_from_notes(const struct git_reader *reader, const struct strings *references,
                            struct evidence_set *evidence_set, struct error *error);
