/*
 * A bounded copy of a tree's regular files, for a source that is not trusted to be small or plain.
 */
#pragma once

#include "agentd/session/plan/visible_paths.h"

enum { COPY_MOST_ENTRIES = 8192, COPY_DEEPEST = 12 };

struct copy {
    size_t byte_limit;
    const char *key;   /* Files that hold it are left out. May be NULL. */
    bool into_sandbox; /* The copies then belong to the sandbox's user. */

    /*
     * NULL leaves links out. Otherwise the tree is the user's: links are followed to wherever these
     * paths have no objection, and names that suggest a credential are left out.
     */
    const struct visible_paths *visible;

    /* So far. */
    size_t entries;
    size_t files;
    size_t bytes;
};

/* Copies what is in `source` into the directory `target`. Nothing may be writing to either. */
int copy_tree(struct copy *copy, const char *source, const char *target, struct error *error);

/* Whether the user's own `path` is one that such a copy would take. */
bool copy_may_take(const struct visible_paths *visible, const char *path);

/* Whether a file's name is hidden, or suggests a credential. */
bool copy_leaves_out(const char *name);
