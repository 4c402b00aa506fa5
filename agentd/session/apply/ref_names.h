/* The names that a session may give to branches and tags. No I/O. */
#pragma once

#include "agentd/session/workspace/git_refs.h"

#define REF_HEADS "refs/heads/"
#define REF_TAGS "refs/tags/"

enum { REF_NAME_MAX_BYTES = 200 };

/* What follows REF_HEADS or REF_TAGS, or NULL for any other name. */
const char *ref_name_short(const char *name);

/*
 * Why a new branch or tag may not have this name, to follow "whose name"; or NULL. `taken` has the
 * short names of all refs and remotes, in lower case and sorted: see ref_names_take.
 */
const char *ref_name_fault(const char *name, const struct strings *taken);

/* Adds what a ref, given in full, stands in the way of. */
void ref_names_take(const char *name, struct strings *taken);
