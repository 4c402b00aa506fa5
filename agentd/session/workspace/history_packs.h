/*
 * A repository's history as packs that hold exactly what its branches, tags and HEAD reach: no
 * stash, no reflog, nothing lying loose. The packs are cached in layers, so that a new commit costs
 * one small pack, and a layer that the repository no longer reaches is dropped.
 */
#pragma once

#include "agentd/session/workspace/project_scan.h"

/*
 * Links the history into `packs`, a pack directory, unless some commit holds a path that the scan
 * hides. `cache` is the project's directory for such caches. With NULL for `packs`, it only
 * brings the cache up to date, and `scan` may be NULL too.
 */
int history_packs_share(const struct project_scan *scan, const struct repository *repository,
                        const char *cache, const char *packs, bool *shared, struct error *error);

/* Packs the files of a tree that lies beside `packs` into it. */
int history_pack_tree(const struct repository *repository, const char *tree, const char *packs,
                      struct error *error);

/* Packs the objects that `ids` names, one a line, into `packs`. */
int history_pack_objects(const struct repository *repository, const struct buffer *ids,
                         const char *packs, struct error *error);
