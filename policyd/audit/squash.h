/*
 * Comparing a commit with sealed commits that the repository still has. That settles what a seal
 * alone cannot: a squash of several applies.
 */
#pragma once

#include "common/base/json.h"
#include "common/history/commit_range.h"

enum squash_match {
    SQUASH_UNKNOWN, /* Some are not in the repository, or they do not follow one another. */
    SQUASH_DIFFERENT,
    SQUASH_SAME,
};

/* Whether `commit` makes the change that these entries of seals' "commits" make together. */
int squash_compare(const struct git_reader *reader, const cJSON *entries,
                   const struct commit *commit, enum squash_match *match, struct error *error);
