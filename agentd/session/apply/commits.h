/*
 * The commits that land. The recorder writes and signs them, and they are kept in the quarantine.
 */
#pragma once

#include "agentd/protocol/recorder_link.h"
#include "agentd/session/apply/replay.h"

/* What an approval binds: see commit_signing.h. It also has "refs", and the first "parent". */
NEVER_NULL cJSON *commits_describe(const struct replay *replay);

/*
 * Has the approved commits signed, and makes the annotated tags. Sets each node's real id and tree,
 * and each move's `after`. Adds {id, sha256, patch_id, change_id, next} to the array `made` for
 * each commit. If it `squashes`, each unbroken run of the agent's own commits becomes one.
 */
int commits_write(const struct replay *replay, struct recorder_link *link, bool squashes,
                  cJSON *made, struct error *error);

/* {repository, name, old, rewrites} */
NEVER_NULL cJSON *commits_describe_move(const struct replay *part, const struct ref_move *move);

/*
 * Sets "change_id" in `object`, and "patch_id": what `git diff-tree -p --full-index --no-renames
 * BEFORE AFTER | git patch-id --stable` prints. Both are null if the trees are the same.
 */
int commits_name_change(const struct work *work, const char *before, const char *after,
                        cJSON *object, struct error *error);
