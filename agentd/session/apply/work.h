/*
 * A session's work, exported and checked, in a private quarantine repository. Taking it needs no
 * permit and writes nothing to the copy or the real project, so it can be done at any time.
 */
#pragma once

#include "agentd/session/apply/change.h"
#include "agentd/session/apply/leftovers.h"
#include "agentd/session/workspace/workspace.h"

enum {
    WORK_MAX_PACK_BYTES = 1 << 30,
    WORK_MAX_OBJECTS = 500000,
    WORK_MAX_CHANGES = 500000, /* Of one file by one commit. */
    WORK_MAX_SUBMODULE_MOVES = 10000,
    WORK_MAX_COMMITS = 1000, /* More than this come back as one. */
};

/* Turns the recorded error into such a refusal. Returns -1. */
int work_refuse(struct error *error);

struct work_commit {
    char tree[GIT_ID_SIZE];
    char *message;
};

struct work {
    const struct workspace *workspace;
    const struct record *record;
    char *directory; /* Temporary: removed with the work. */
    char *quarantine;
    struct git git;              /* On the quarantine, with an empty working tree. */
    char before[GIT_ID_SIZE];    /* The tree of the snapshot. */
    char after[GIT_ID_SIZE];     /* The tree of the working files that the session left. */
    struct changes changes;      /* From one to the other. */
    struct work_commit *commits; /* The session's own, oldest first. */
    size_t commit_count;
    struct strings stale; /* Without git: changed files whose originals changed too. */
    struct leftovers leftovers;
    struct strings left_behind; /* Sentences about work that cannot come back. */
    char *git_name;             /* A file whose name spells ".git", or NULL. */
};

#define AUTO_WORK CLEANUP(work_finish)

/* Returns 0 without starting a process if the copy has at most leftovers. Otherwise 1, or -1. */
int work_take(struct workspace *workspace, struct work *work, struct error *error);

/* Appends what `git diff-tree` prints between two trees, with these options. */
int work_diff(const struct work *work, const char *before, const char *after,
              const char *const *options, struct buffer *out, struct error *error);

void work_finish(struct work *work);
