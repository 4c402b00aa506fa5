/*
 * Comparing a commit with sealed commits that the repository still has. That settles what a seal
 * alone cannot: a squash of several applies.
 */
#pragma once

#include "common/base/json.h"
#include "common/history/commit_range.h"

enum likeness {
    LIKENESS_UNKNOWN, /* Some are not in the repository, or they do not follow one another. */
    LIKENESS_DIFFERENT,
    LIKENESS_SAME,
};

/* Whether `commit` makes the change that these entries of seals' "commits" make together. */
int originals_compare(const struct git_reader *reader, const cJSON *entries,
                      const struct commit *commit, enum likeness *likeness, struct error *error);
