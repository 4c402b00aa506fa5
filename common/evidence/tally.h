/* A list of distinct JSON objects that stops growing at a set size, and counts what it left out. */
#pragma once

#include "common/base/json.h"

/* Set `budget`, in printed bytes, and leave the rest zero. */
struct tally {
    size_t budget;
    size_t used;
    int64_t omitted;
    cJSON *entries; /* In order of first sight; NULL until there is one. */
    void *index;
};

/*
 * Takes `key` and returns the entry that was first added as an equal one, or NULL if it is new and
 * does not fit. The caller may add up to `reserve` printed bytes to an entry.
 */
cJSON *tally_add(struct tally *tally, cJSON *key, size_t reserve);

/* Pushes a copy of every entry. */
void tally_copy(const struct tally *tally, cJSON *array);

void tally_finish(struct tally *tally);
