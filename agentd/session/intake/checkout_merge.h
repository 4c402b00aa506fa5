/* Merging the working files and the index of one checkout in a lasting copy. */
#pragma once

#include "agentd/session/intake/decisions.h"
#include "agentd/session/intake/workbench.h"

struct checkout_merge {
    const struct workbench *bench;
    const char *prefix;        /* The checkout's top, from the project's root. */
    const char *git_directory; /* Likewise. */
    struct decisions *decisions;
    struct strings roots; /* Gains the trees that the new index needs. */
};

#define AUTO_CHECKOUT_MERGE CLEANUP(checkout_merge_finish)

/* The tree that is `start` with the checkout's own files at `paths`, which are from its top. */
int checkout_merge_read_files(const struct checkout_merge *checkout, const char *start,
                              const struct strings *paths, char tree[GIT_ID_SIZE],
                              struct error *error);

/*
 * Decides how the files, which are the tree `present`, become the tree `merged`. Where that agrees
 * with `developers`, they are to be the developer's very files. `developers` may be NULL.
 */
int checkout_merge_decide_files(const struct checkout_merge *checkout, const char *present,
                                const char *merged, const char *developers, struct error *error);

/* The tree in the checkout's index. */
int checkout_merge_read_index(const struct checkout_merge *checkout, char tree[GIT_ID_SIZE],
                              struct error *error);

/* Decides that the index is to hold `tree`. It keeps the marks of the same index in `model`. */
int checkout_merge_decide_index(struct checkout_merge *checkout, const struct workspace *model,
                                const char *tree, struct error *error);

/* As workbench_merge, and what conflicts is added to the decisions. */
int checkout_merge_trees(const struct checkout_merge *checkout, const char *base, const char *ours,
                         const char *theirs, char merged[GIT_ID_SIZE], struct error *error);

/* Does all of that for a worktree that a session made, whose branch moves between two commits. */
int checkout_merge_worktree(struct checkout_merge *checkout, const char *from, const char *to,
                            struct error *error);

void checkout_merge_finish(struct checkout_merge *checkout);
