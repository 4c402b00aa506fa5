/* The commits that land, written in the quarantine with our identity, dates and trailers. */
#pragma once

#include "agentd/apply/replay.h"
#include "common/base/json.h"

struct commits_request {
    const char *session; /* The one whose seal will name the commits: the work's, or a later one. */
    const char *approver; /* For the Approved-by trailer. */
    bool squash;
};

/*
 * Sets `tip`, and adds {id, sha256, patch_id} to the array `made` for each of the session's
 * commits. A replay whose base holds the developer's work gets a first commit in the developer's
 * name.
 */
int commits_write(const struct work *work, const struct replay *replay,
                  const struct commits_request *request, char tip[GIT_ID_SIZE], cJSON *made,
                  struct error *error);

/*
 * Sets "patch_id" in `object`: what `git diff-tree -p --full-index --no-renames BEFORE AFTER |
 * git patch-id --stable` prints, or null if the trees are the same.
 */
int commits_set_patch_id(const struct work *work, const char *before, const char *after,
                         cJSON *object, struct error *error);
