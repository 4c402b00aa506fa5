/* Turning a replay into a plan for land.h: the refs to write, and those that hold old tips. */
#pragma once

#include "agentd/session/apply/land.h"
#include "agentd/session/apply/replay.h"

/* "refs/chock/SESSION" */
NEVER_NULL char *ref_plan_session_ref(const struct replay *part);

/* Where a move's new tip goes if it stays out of the branches. For the main move, the above. */
NEVER_NULL char *ref_plan_parked_ref(const struct replay *part, const struct ref_move *move);

/* Where the old tip of a move that rewrites is saved. */
NEVER_NULL char *ref_plan_saved_ref(const struct replay *part, const struct ref_move *move);

/* The developer's uncommitted versions that a move commits for them. */
void ref_plan_list_held(struct replay *part, const struct ref_move *move, struct changes *held);

/* Before the commits are signed, the plan is good only for land_check. */
int ref_plan_make(const struct replay *replay, bool integrates, struct land_plan *plan,
                  struct error *error);
