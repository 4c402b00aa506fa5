/* The three states that an intake merges: the baseline, the workspace and the developer's. */
#pragma once

#include "agentd/session/workspace/baseline.h"
#include "agentd/session/workspace/manifest_changes.h"
#include "agentd/session/workspace/workspace.h"

struct sides {
    const struct workspace *lasting; /* With the baseline. */
    const struct workspace *fresh;   /* A copy of the project as it is now, which nothing ran in. */
    struct baselines before;         /* Of the repositories in each. */
    struct baselines after;
    struct manifest difference; /* What the lasting copy holds that its manifest does not say. */
    struct manifest_changes changes; /* The same, by kind. */
    struct strings checkouts; /* The tops of repositories and worktrees, old or new. Sorted. */
};

#define AUTO_SIDES CLEANUP(sides_finish)

/* Give it the first two fields. It starts no process. */
int sides_read(struct sides *sides, struct error *error);

/* What the lasting copy has at a path, or NULL. */
const struct manifest_entry *sides_present(const struct sides *sides, const char *path);

/* The top of the innermost checkout that holds a path. It is "" if there is none. */
const char *sides_checkout_of(const struct sides *sides, const char *path);

/* The entries of `difference` that lie below a directory, from `*first` to the result. */
size_t sides_changed_below(const struct sides *sides, const char *directory, size_t *first);

/* Whether both copies have the same file or link at a path, or neither has one. */
bool sides_agree(const struct sides *sides, const char *path);

void sides_finish(struct sides *sides);
