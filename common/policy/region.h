/*
 * The set of keys that a rule matches. Within one part of a key, two rules' sets are either nested
 * or apart, so the keys that several rules share form a region too. Private to this directory.
 */
#pragma once

#include "common/policy/policy.h"

enum { REGION_ACTION, REGION_TOOL, REGION_MODEL, REGION_KIND, REGION_PARTS };

/* What a rule says of one part. */
struct span {
    enum { SPAN_ALL, SPAN_BELOW, SPAN_HOST, SPAN_NAME } kind;
    const char *text; /* Its first `length` bytes leave out any ".*". */
    size_t length;
    size_t host_length; /* See action_host_length. */
    char *typical;      /* A member that no narrower span holds. NULL stands for an absent part. */
};

struct region {
    const struct span *parts[REGION_PARTS];
};

/* The names that rules use, and so a typical key must avoid. `{0}` is empty. */
struct vocabulary {
    struct strings names;
    char *unused_label;
};

/* Add every layer that will be asked, and then close it. */
void vocabulary_add(struct vocabulary *vocabulary, const struct policy_layer *layer);
void vocabulary_close(struct vocabulary *vocabulary);
void vocabulary_finish(struct vocabulary *vocabulary);

/* Fills `spans` from a rule, which must outlive them, and returns the region that they form. */
struct region region_of_rule(const struct policy_rule *rule, const struct vocabulary *vocabulary,
                             struct span spans[REGION_PARTS]);
void region_spans_finish(struct span spans[REGION_PARTS]);

/* False if no key is in both. */
bool region_intersect(const struct region *left, const struct region *right, struct region *both);

/* A key of the region that a rule matches only if it matches all of the region. */
struct policy_key region_typical_key(const struct region *region);
