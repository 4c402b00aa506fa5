/* The difference between two git trees, path by path. */
#pragma once

#include "agentd/session/workspace/git.h"

enum {
    MODE_ABSENT = 0,
    MODE_FILE = 0100644,
    MODE_PROGRAM = 0100755,
    MODE_LINK = 0120000,
    MODE_SUBMODULE = 0160000,
};

struct version {
    unsigned mode;
    char id[GIT_ID_SIZE]; /* Zeros if absent. */
};

struct change {
    char *path;
    struct version before;
    struct version after;
};

/* Sorted by path. `{0}` is empty. */
struct changes {
    struct change *items;
    size_t count;
};

#define AUTO_CHANGES CLEANUP(changes_finish)

int changes_between(const struct git *git, const char *before, const char *after,
                    struct changes *changes, struct error *error);

/* Reads the output of `git diff-tree -r -z`. */
int changes_parse(const char *text, size_t length, struct changes *changes, struct error *error);

struct tree_pair {
    const char *before;
    const char *after;
    struct changes *changes;
};

/* Compares many pairs in one process. More than `most` changes in all fail with EFBIG. */
int changes_between_many(const struct git *git, const struct tree_pair *pairs, size_t count,
                         size_t most, struct error *error);

/* Appends a copy. After adding out of order, call changes_sort. */
void changes_add(struct changes *changes, const char *path, const struct version *before,
                 const struct version *after);
void changes_sort(struct changes *changes);

/* Adds copies of `newer`, in place of any at their paths. */
void changes_overlay(struct changes *changes, const struct changes *newer);

const struct change *changes_find(const struct changes *changes, const char *path);
void changes_finish(struct changes *changes);

bool change_is_submodule(const struct change *change);
bool version_is_file(const struct version *version);
bool version_equal(const struct version *left, const struct version *right);

/* Appends what makes `git update-index -z --index-info` put this version at a path. */
void version_append_entry(struct buffer *entries, const char *path, const struct version *version);

/* The tree that is `base` (NULL for the empty tree) with such entries. It overwrites the index. */
int tree_build(const struct git *git, const char *base, const struct buffer *entries,
               char tree[GIT_ID_SIZE], struct error *error);

/* The id of the empty tree, in the repository that has `id`. */
const char *tree_empty(const char *id);

/*
 * Makes in `ours` the change that leads from `base` to `theirs`, with git's own merge and no
 * driver. Returns 1 and sets `merged`, or 0 for a conflict. `scratch` is a directory of the
 * caller's.
 */
int version_merge(const struct git *git, const char *scratch, const struct version *base,
                  const struct version *ours, const struct version *theirs, struct version *merged,
                  struct error *error);
