/*
 * A repository's history as packs that hold exactly what its refs reach: no stash, no reflog,
 * nothing lying loose. The packs are cached in pieces, which linked worktrees share. A new commit
 * adds a small piece, and a commit that is no longer reached costs the repacking of its own piece.
 */
#pragma once

#include "agentd/session/workspace/history_piece.h"

struct history_pieces {
    struct history_piece *items; /* Each comes before those that hold its parents. */
    size_t count;
};

/* The cache, held under its lock. */
struct history {
    struct history_cache cache;
    int lock;
    struct history_pieces pieces;
    struct strings tips;        /* The commits that the pieces were last fitted to. Sorted. */
    char tags[GIT_ID_SIZE];     /* A digest of the annotated tags in the next. */
    char tag_pack[GIT_ID_SIZE]; /* "" if there are none. */
    bool changed;               /* Since it was read. */
};

#define AUTO_HISTORY CLEANUP(history_finish)
#define HISTORY_INIT \
    {                \
        .lock = -1   \
    }

/*
 * Takes the cache and brings it up to date. `caches` is the project's directory for caches. `hides`
 * says that the project has hidden files.
 */
int history_open(const struct repository *repository, const char *caches, bool hides,
                 struct history *history, struct error *error);

/* Does only that, so that the next history_open is quick. */
int history_prepare(const struct repository *repository, const char *caches, struct error *error);

/* Whether a commit, tree or blob is part of the history, hidden or not. */
bool history_has(const struct history *history, const char *id);

/* Links the history into the pack directory `packs`, without the sorted objects `hidden`. */
int history_give(struct history *history, const struct strings *hidden, const char *packs,
                 struct error *error);

void history_finish(struct history *history);
