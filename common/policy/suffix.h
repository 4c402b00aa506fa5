/*
 * Tells which end of a host name is its last label, by the public suffix list. The list is loaded
 * at its first use, which takes longer than reading a policy does.
 */
#pragma once

#include <stdbool.h>

/* How surely a label is the last of a name, and not the first. */
enum suffix_rank {
    SUFFIX_NONE,
    SUFFIX_KNOWN,  /* As in dev, sh and corp. Many of these start names too. */
    SUFFIX_COMMON, /* org, net, io, and the likes of co.uk. */
    SUFFIX_COM,
};

/* The rank of the last label of a lower-case name. */
enum suffix_rank suffix_rank_of(const char *name);

/* The same without the list, and so SUFFIX_NONE for all but com, org, net, io and private ones. */
enum suffix_rank suffix_quick_rank_of(const char *name);

/* Whether the whole name is one under which the public registers others, such as gov.uk. */
bool suffix_is_public(const char *name);
