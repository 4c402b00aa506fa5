/*
 * Kept work as a difference. A thin copy has only what the session changed, its git directories,
 * git's rule files, and the directories above those. Its manifest lists no more than that, so the
 * files that it lacks are not deletions.
 *
 * A copy stays whole when its session ends, since it is the likeliest to be resumed or applied. It
 * is thinned when the next session wants a whole copy, and the rest of it becomes the spare.
 */
#pragma once

#include "agentd/session/workspace/workspace.h"

/*
 * Builds the thin copy beside the whole one, which differs from its baseline by `difference`, and
 * changes nothing yet. With `only`, a sorted list, the thin copy will hold just those paths, as
 * leftovers.
 */
int thin_prepare(const struct workspace *workspace, const struct manifest *difference,
                 const struct strings *only, struct error *error);

/* Moves the work into the thin copy, and gives up the rest. The caller holds the project's lock. */
int thin_commit(const struct store *store, struct error *error);

/* Thins a copy that the caller has locked, and removes the rest of it. */
int thin_for_good(const struct store *store, struct error *error);

/* Thins one of the project's kept copies, unless the project has a spare. */
void thin_make_spare(const char *project);
