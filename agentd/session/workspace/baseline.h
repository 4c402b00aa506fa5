/*
 * What each repository of a copy was given: its refs, its HEAD and its first trees. The host keeps
 * this in the repository's private git directory, so no sandbox can have changed it.
 */
#pragma once

#include "agentd/session/workspace/record.h"
#include "agentd/session/workspace/repository.h"
#include "agentd/session/workspace/store.h"

struct baseline {
    size_t number;             /* Of its directories in STORE_GIT and STORE_OBJECTS. */
    char *prefix;              /* From the project's root; "" for the project's own repository. */
    char *branch;              /* "refs/heads/NAME", or NULL if HEAD was detached. */
    struct record_start start; /* Its `policy` is set only for the project's own repository. */
    struct git_refs refs;
    struct operation operation;

    /*
     * The ids of hidden files' contents. Sorted. A session can read these ids, so work that puts
     * one at a new path must not land: the next session would see the file there.
     */
    struct strings hidden_ids;
    struct strings hidden_paths; /* Where the history or the index has a hidden file. Sorted. */

    /* For a sandbox's core.hooksPath: the commit hooks as they were given. NULL if none were. */
    char *hooks;
};

#define AUTO_BASELINE CLEANUP(baseline_finish)

struct baselines {
    struct baseline *items; /* The project's own repository comes first, if it has one. */
    size_t count;
};

#define AUTO_BASELINES CLEANUP(baselines_finish)

/*
 * Reads those of all the repositories in a copy. A copy that release 0.2.0 kept has only the
 * project's own, with no ref but its branch. STORE_GIVEN lists its other commits.
 */
int baselines_read(const struct store *store, const struct record *record,
                   struct baselines *baselines, struct error *error);

/* The baseline of the repository at a prefix, or NULL. */
const struct baseline *baselines_find(const struct baselines *baselines, const char *prefix);

void baselines_finish(struct baselines *baselines);

/* Saves all but `start.staged` and `start.snapshot`, which change with the working files. */
int baseline_write(const struct store *store, const struct baseline *baseline, struct error *error);

/* Saves those two for a nested repository. The record holds them for the project's own. */
int baseline_write_trees(const struct store *store, size_t number, const struct record_start *start,
                         struct error *error);

void baseline_finish(struct baseline *baseline);
