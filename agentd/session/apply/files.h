/* Bringing work into the real project's working files, with no commit. */
#pragma once

#include "agentd/session/apply/work.h"
#include "agentd/session/gate/gate.h"

struct files_plan {
    struct git git;
    char present[GIT_ID_SIZE]; /* The files concerned as they are, and as they will be. */
    char target[GIT_ID_SIZE];
    struct strings conflicts;  /* Left as they are. */
    struct strings submodules; /* Changed by the work. Only a commit can hold that. */
};

#define AUTO_FILES_PLAN CLEANUP(files_plan_finish)

/*
 * Merges the change from the snapshot with the files as they are now, in the quarantine. Without
 * git nothing is merged: a file whose original has changed is a conflict.
 */
int files_plan(const struct work *work, struct files_plan *plan, struct error *error);

/*
 * Saves at `undo` a patch that `git apply -R` takes back, then writes the files. It writes none if
 * any has changed since the plan was made, or something else is in the way.
 */
int files_write(const struct permit *permit, const struct permit *integrate,
                const struct work *work, const struct files_plan *plan, const char *undo,
                struct error *error);

void files_plan_finish(struct files_plan *plan);
