/* A list of rules, laid out as the regions in which it can give each answer. For diff_rules.c. */
#pragma once

#include "common/policy/match.h"
#include "common/policy/region.h"

/* Keys for which the list's answer may follow from the same terms. */
struct diff_entry {
    struct match match;
    enum policy_decision decision;
    struct region region;
    const struct policy_rule *cause; /* Of a term that the other version lacks; NULL if none. */
    uint32_t *reported; /* Shared by all with that cause: a bit for each pair of decisions. */
    bool can_win;       /* Within the zone that is being searched. */
};

struct diff_list {
    const struct policy_layer *layer; /* May be NULL. */
    struct policy_layer *shipped;     /* For defaults: what answers when the layer does not. */
    struct diff_entry *entries;
    size_t count;
    const struct diff_entry **by_action; /* The entries, sorted by the name of the action. */
    const struct diff_entry **nearby;    /* What diff_list_find_nearby found last. */
    struct diff_source *sources;
    size_t source_count;
};

/* Adds the names and ports that the list uses. */
void diff_list_add_words(const struct diff_list *list, struct vocabulary *vocabulary);

/* Fills in the entries. `other` is the version that it is compared with. */
void diff_list_fill(struct diff_list *list, const struct diff_list *other,
                    const struct vocabulary *vocabulary);

/*
 * Fills `nearby` with entries, in their order, and gives their number. They include all that can
 * win and share an action with the region, and few others.
 */
size_t diff_list_find_nearby(const struct diff_list *list, const struct region *region);

/* Whether the list's answer for the key follows from the entry's terms. */
bool diff_list_wins(const struct diff_list *list, const struct diff_entry *entry,
                    const struct lookup *key);

void diff_list_finish(struct diff_list *list);
