/*
 * The set of keys that a term matches. Within one part of a key, two terms' sets are either nested
 * or apart, so the keys that several terms share form a region too. Private to this directory.
 */
#pragma once

#include "common/policy/term.h"

enum { REGION_ACTION, REGION_TOOL, REGION_MODEL, REGION_KIND, REGION_PARTS };

/* What a term says of one part. */
struct span {
    enum { SPAN_ALL, SPAN_BELOW, SPAN_NAME } kind;
    char *typical; /* A member that no narrower span holds. NULL stands for an absent part. */
    size_t length; /* Of the name, or of what the names lie below. `typical` starts with that. */
};

struct region {
    const struct span *parts[REGION_PARTS];
    uint16_t port; /* 0 for any. */
};

/* The names and ports that terms use, and so a typical key must avoid. `{0}` is empty. */
struct vocabulary {
    struct strings labels;
    uint8_t ports[(UINT16_MAX + 1) / 8]; /* A bit for each. */
    char *unused_label;
    uint16_t unused_port;
};

/* Add the terms of every layer that will be asked, and then close it. */
void vocabulary_add(struct vocabulary *vocabulary, const struct term *term);
void vocabulary_close(struct vocabulary *vocabulary);
void vocabulary_finish(struct vocabulary *vocabulary);

/* Fills `spans` from a term, and returns the region that they form. */
struct region region_of_term(const struct term *term, const struct vocabulary *vocabulary,
                             struct span spans[REGION_PARTS]);
void region_spans_finish(struct span spans[REGION_PARTS]);

/* False if no key is in both. */
bool region_intersect(const struct region *left, const struct region *right, struct region *both);

/* A key of the region that a term matches only if it matches all of the region. */
struct lookup region_typical_key(const struct region *region, const struct vocabulary *vocabulary);
