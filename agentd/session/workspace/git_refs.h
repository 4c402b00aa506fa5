/* A repository's refs. No I/O. */
#pragma once

#include "common/history/git.h"

struct git_ref {
    char *name;               /* "refs/..." */
    char id[GIT_ID_SIZE];     /* A commit or an annotated tag. */
    char commit[GIT_ID_SIZE]; /* The same, or the commit that the tag leads to. */
    char *target;             /* For a symbolic ref such as origin/HEAD; otherwise NULL. */
};

/* Sorted bytewise by name. */
struct git_refs {
    struct git_ref *items;
    size_t count;
};

#define AUTO_GIT_REFS CLEANUP(git_refs_finish)

/* Adds a ref at the end. After adding out of order, call git_refs_sort. */
void git_refs_add(struct git_refs *refs, const char *name, const char *id, const char *commit,
                  const char *target);
void git_refs_add_all(struct git_refs *refs, const struct git_refs *more);
void git_refs_sort(struct git_refs *refs);

/* The ref of a name, or NULL. */
const struct git_ref *git_refs_find(const struct git_refs *refs, const char *name);

/* As lines of "NAME ID COMMIT [TARGET]", and back. */
void git_refs_format(const struct git_refs *refs, struct buffer *out);
void git_refs_parse(const char *text, struct git_refs *refs);

/* Appends a packed-refs file, which cannot hold the symbolic refs. */
void git_refs_pack(const struct git_refs *refs, struct buffer *out);

void git_refs_finish(struct git_refs *refs);
