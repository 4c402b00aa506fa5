/*
 * The session's change from the snapshot, replayed commit by commit onto the HEAD that it started
 * from. The developer's uncommitted work is taken out, even if the session committed it.
 */
#pragma once

#include "agentd/session/apply/work.h"

struct replay_step {
    char tree[GIT_ID_SIZE];
    const char *message;    /* The work's; NULL for what the session did not commit. */
    struct changes changes; /* From the step before. */
};

struct replay {
    char head_tree[GIT_ID_SIZE];
    /*
     * What the steps build on. Where the session rewrote lines that the developer had not
     * committed, the two cannot be parted, and this tree holds the developer's versions.
     */
    char base_tree[GIT_ID_SIZE];
    struct replay_step *steps;
    size_t count;
    struct strings overlap;    /* Paths that both the developer and the session changed. */
    struct strings taken_back; /* Where the session only undid the developer's change. */
};

#define AUTO_REPLAY CLEANUP(replay_finish)

/* For a project with git. It may add to the work's `left_behind`. */
int replay_work(struct work *work, struct replay *replay, struct error *error);

/* The tree that an approval binds. */
const char *replay_tree(const struct replay *replay);

void replay_finish(struct replay *replay);
