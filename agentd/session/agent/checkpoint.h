/*
 * The copy's files and HEAD after each turn that changed them. Git takes them in a sandbox of its
 * own, into a directory that the agent never sees. Files that git ignores are not covered.
 */
#pragma once

#include "agentd/session/core/session.h"
#include "agentd/session/workspace/quick_check.h"

struct checkpoint {
    char tree[GIT_ID_SIZE];
    char head[GIT_ID_SIZE]; /* "" without git, and before the first commit. */
};

/* Set `session`, and zero the rest. For a resumed copy set `last` too. */
struct checkpoints {
    struct session *session;
    struct checkpoint last;
    struct quick_check check; /* From just before `last` was taken. */
    struct sandbox *sandbox;
    bool due;
    bool failed; /* The user has been warned, and no more are taken. */
};

/* Call it before anything that may change the copy. The first time, it takes that of turn 0. */
void checkpoints_expect_change(struct checkpoints *checkpoints);

/* Records a "checkpoint" event, if a change was expected and has happened. */
void checkpoints_take(struct checkpoints *checkpoints, int64_t turn);

/* Puts the copy back as it was. Nothing else may be running in it. */
int checkpoints_restore(struct checkpoints *checkpoints, const struct checkpoint *wanted,
                        struct error *error);

/* False also if either was never taken. */
bool checkpoint_equal(const struct checkpoint *left, const struct checkpoint *right);

/* Leaves it ready for another copy. */
void checkpoints_finish(struct checkpoints *checkpoints);
