/*
 * What earlier applies took from one repository of a copy. It counts as part of the baseline, so a
 * later apply holds only what is new, and builds on the commits that landed.
 */
#pragma once

#include "agentd/session/workspace/git.h"
#include "agentd/session/workspace/store.h"

/* A branch, a tag or a detached HEAD, as it last landed. */
struct applied_ref {
    char *name;
    char copy[GIT_ID_SIZE];   /* What it held in the copy; "" before the first commit. */
    char tree[GIT_ID_SIZE];   /* The session's work on it, uncommitted files included. */
    char landed[GIT_ID_SIZE]; /* What it then held in the real repository. */
    bool is_transplanted;     /* That has commits which the copy lacks. */
};

/* `{0}` is nothing. */
struct applied {
    char files[GIT_ID_SIZE]; /* The tree of working files that has landed, or "". */
    bool is_uncommitted;     /* It went into the developer's working files alone. */
    struct strings commits;  /* "COPY=LANDED" */
    struct applied_ref *refs;
    size_t ref_count;
};

/* `number` is the repository's, as in its baseline. */
int applied_read(const struct store *store, size_t number, struct applied *applied,
                 struct error *error);

/* Also keeps the trees that it names, which `quarantine` has. */
int applied_write(const struct store *store, size_t number, const struct applied *applied,
                  const struct git *quarantine, struct error *error);

/* The object directory that has those trees. It may not exist yet. */
NEVER_NULL char *applied_objects(const struct store *store, size_t number);

/* Appends to STORE_LANDED lines of "COPY_COMMIT LANDED_COMMIT", for a copy that lasts. */
int applied_list_landed(const struct store *store, const struct buffer *lines, struct error *error);

struct applied_ref *applied_find_ref(const struct applied *applied, const char *name);

/* Finds or adds. */
NEVER_NULL struct applied_ref *applied_set_ref(struct applied *applied, const char *name);

void applied_finish(struct applied *applied);
