/*
 * Part of a history as a list of lines, "COMMIT TREE PARENT...", in which every commit comes before
 * its parents. No I/O.
 */
#pragma once

#include "common/base/strings.h"

#define COMMIT_LIST_FORMAT "--format=%H %T %P"

enum { COMMIT_LIST_LONGEST_RUN = 65536 };

/* Adds the commits that have no child in the list, and the parents that lie outside it. Sorted. */
void commit_list_find_edges(const struct strings *commits, struct strings *tips,
                            struct strings *parents);

/* Adds the lines of the commits that the sorted `tips` reach. */
void commit_list_keep_reached(const struct strings *commits, const struct strings *tips,
                              struct strings *kept);

/*
 * Reorders the list and cuts it into runs, so that the commits most likely to be dropped lie in
 * short ones: side branches come first, then the longest line of history in runs that grow with
 * age. Returns how many runs there are, and sets `*lengths` to a heap array.
 */
size_t commit_list_cut(struct strings *commits, size_t **lengths);
