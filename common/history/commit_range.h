/* Runs of commits, and the changes that they make. Each step takes one run of git for them all. */
#pragma once

#include "common/history/git_reader.h"

enum { RANGE_MAX_COMMITS = 100000 };

/* `{0}` is empty. */
struct commit_range {
    struct commit *commits;
    size_t count;
};

#define AUTO_COMMIT_RANGE CLEANUP(commit_range_finish)

/* Reads what `git rev-list` selects with these words, parents first, each with its patch id. */
int commit_range_read(const struct git_reader *reader, const char *const *selection,
                      struct commit_range *range, struct error *error);

/* Reads those of these commits that the repository has, without patch ids. */
int commit_range_read_ids(const struct git_reader *reader, const struct strings *ids,
                          struct commit_range *range, struct error *error);

/* Sets the change id of each commit for which `wanted` holds. */
int commit_range_find_change_ids(const struct git_reader *reader, struct commit_range *range,
                                 const bool *wanted, struct error *error);

/* The change id of all that the commits from `first` to `last` do; "" if that is nothing. */
int commit_range_change_id(const struct git_reader *reader, const struct commit *first,
                           const struct commit *last, char id[SHA256_HEX_SIZE],
                           struct error *error);

/*
 * Returns 1 if git's own merge of the parents has no conflict and gives the commit's tree, 0 if
 * not, and -1 if that cannot be told.
 */
int commit_range_is_clean_merge(const struct git_reader *reader, const struct commit *merge,
                                struct error *error);

/* Adds the names under which a seal could speak of a commit: see evidence/references.h. */
void commit_range_add_references(const struct commit *commit, struct strings *references);

void commit_range_finish(struct commit_range *range);
