/* Pointing a repository's submodules at what lands in them. */
#pragma once

#include "agentd/session/apply/replay.h"

/* `{0}` but for the first two is fresh. */
struct pointers {
    const struct replay *top;
    struct work *work;        /* The repository that holds the pointers. */
    struct strings stranded;  /* The commits that exist only in the copy. */
    struct strings available; /* "ID PATH" for those that the real submodule has. */
};

/*
 * Changes the submodule's commit in `version` to the id that it lands with, or to its mark. Returns
 * 1, or 0 if that commit does not come back, which the work then names.
 */
int pointers_map(struct pointers *pointers, const struct node *node, const char *path,
                 struct version *version, struct error *error);

/* Adds to a commit of working files the submodules whose own working files become a commit. */
int pointers_follow(struct pointers *pointers, const struct node *node, struct changes *changes,
                    struct error *error);

/*
 * Fails, saying why, if moving a pointer in `work` backwards or sideways, or removing it, changes a
 * guarded path in the submodule. Forwards there are only known commits and ones that are checked.
 */
int pointers_check(const struct replay *top, const struct work *work, const struct guard *guard,
                   const struct change *change, struct error *error);

void pointers_finish(struct pointers *pointers);
