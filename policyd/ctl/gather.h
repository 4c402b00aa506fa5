/* Where an audit's bundles come from. Neither source is trusted: the dossier verifies each one. */
#pragma once

#include "common/history/git_reader.h"
#include "policyd/audit/evidence.h"
#include "policyd/ctl/profile.h"

/*
 * Each adds the bundles whose seals have any of these references, which are sorted. `taken` is the
 * caller's, and lets a second call fetch only what is new.
 */
int gather_from_server(struct profile *profile, const struct strings *references,
                       struct strings *taken, struct dossier *dossier, struct error *error);
int gather_from_notes(const struct git_reader *reader, const struct strings *references,
                      struct dossier *dossier, struct error *error);
