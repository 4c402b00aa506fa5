/* The differences that a person must see to know all that some work holds. */
#pragma once

#include "agentd/session/apply/replay.h"

enum view_kind {
    VIEW_FILES,  /* From the working files that the session started with to those it left. */
    VIEW_MOVE,   /* What a ref gains, where that is something else. */
    VIEW_MERGE,  /* What a merge holds beyond a plain merge of its parents. */
    VIEW_COMMIT, /* A commit with a version of a file that no view of the first two kinds has. */
};

struct diff_view {
    enum view_kind kind;
    const struct work *work;
    char *title; /* The ref's name or the commit's subject; NULL for VIEW_FILES. Untrusted. */
    char before[GIT_ID_SIZE];
    char after[GIT_ID_SIZE];
    struct changes changes;
};

struct views {
    struct diff_view *items;
    size_t count;
    struct strings undone; /* Paths that commits change, and that end as they began. Sorted. */
    struct strings redone; /* Those with further versions than the last. Sorted. */
    struct strings unseen; /* Those left out of the views, since the copy lacks their contents. */
};

#define AUTO_VIEWS CLEANUP(views_finish)

/* `replay` is `{0}` in a project without git. Nothing is read from the real repository. */
int views_find(const struct work *work, const struct replay *replay, struct views *views,
               struct error *error);

void views_finish(struct views *views);
