/* Lets frequent writers share a transaction, and so share the wait for the disk. */
#pragma once

#include "policyd/store/database.h"

typedef int group_work(void *context, struct error *error);

NEVER_NULL struct group_commit *group_commit_create(struct database *database);
void group_commit_release(struct group_commit **group);

/*
 * Runs `work` in a transaction, and returns once that is durable. It may run on another caller's
 * thread. If any work of a shared transaction fails, each runs again alone, so it must bear that.
 */
int group_commit_run(struct group_commit *group, group_work *work, void *context,
                     struct error *error);
