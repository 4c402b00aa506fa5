/*
 * The commits that land. The recorder writes and signs them, and they are kept in the quarantine.
 */
#pragma once

#include "agentd/protocol/recorder_link.h"
#include "agentd/session/apply/replay.h"

/*
 * Gives what an approval binds: the "parent" of the first commit, and the "trees" of all. If the
 * replay's base holds the developer's work, that parent is a new, unsigned commit in their name.
 */
int commits_describe(const struct work *work, const struct replay *replay, cJSON **binds,
                     struct error *error);

/*
 * Has the approved commits signed. Sets `tip`, and adds {id, sha256, patch_id, change_id} to the
 * array `made` for each.
 */
int commits_write(const struct work *work, const struct replay *replay, struct recorder_link *link,
                  bool squash, char tip[GIT_ID_SIZE], cJSON *made, struct error *error);

/*
 * Sets "change_id" in `object`, and "patch_id": what `git diff-tree -p --full-index --no-renames
 * BEFORE AFTER | git patch-id --stable` prints. Both are null if the trees are the same.
 */
int commits_name_change(const struct work *work, const char *before, const char *after,
                        cJSON *object, struct error *error);
