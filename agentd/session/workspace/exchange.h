/*
 * Replaces parts of a copy's directory, all or nothing.
 *
 * The caller builds the new parts in STORE_NEXT, which counts for nothing until it is committed.
 * The commit is one rename. Every step after it is a rename too, so it needs no room on the disk,
 * and whoever next opens the copy repeats the steps that a crash cut short.
 */
#pragma once

#include "agentd/session/workspace/store.h"

/* Removes what an earlier exchange left uncommitted or replaced. */
int exchange_abandon(const struct store *store, struct error *error);

/*
 * Ends the building. Each path in `moved` will go from the copy's tree to the tree in STORE_NEXT,
 * which must have the path's parent directory and not the path. Each entry of STORE_NEXT will then
 * replace the directory's entry of that name, and the entries that `dropped` names will go.
 */
int exchange_prepare(const struct store *store, const struct strings *moved,
                     const struct strings *dropped, struct error *error);

/* Commits and completes it. STORE_PREVIOUS then holds the entries that were replaced or dropped. */
int exchange_commit(const struct store *store, struct error *error);

/* Completes an exchange that was committed, if there is one. */
int exchange_complete(const struct store *store, struct error *error);
