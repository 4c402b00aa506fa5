/*
 * The index is a tree with one level for each part of a key, and a rule at each leaf. All its edges
 * live in one hash table. A search tries each level's spellings from the most specific to the
 * least, so the first leaf that it reaches is the winner.
 */
#include "common/policy/index.h"

#include "common/policy/action.h"

#include <stdlib.h>
#include <string.h>

enum { PARTS = 4 };

/*
 * The edge from a parent, for a name, a pattern or an absent part, and the node that it leads to.
 */
struct node {
    const struct node *parent;
    const char *text; /* For a pattern, what precedes ".*". An absent part is the empty pattern. */
    size_t length;
    bool is_pattern;
    bool has_pattern_child; /* Other than the empty one. */
    bool has_name_child;
    const struct policy_rule *rule; /* At a leaf. */
};

struct rule_index {
    struct node *nodes; /* The first is the root. */
    size_t node_count;
    uint32_t *slots; /* Positions in `nodes`, and 0 where free. At most half are in use. */
    size_t mask;
};

/* The slot that holds this edge, or else the free one where it belongs. */
static uint32_t *find_slot(const struct rule_index *index, const struct node *edge)
{
    uint64_t hash = (uint64_t)(edge->parent - index->nodes) * 2 + edge->is_pattern + 1;
    hash *= 0x9E3779B97F4A7C15U;
    for (size_t offset = 0; offset < edge->length; offset++) {
        hash = (hash ^ (unsigned char)edge->text[offset]) * 0x100000001B3U;
    }
    for (size_t position = hash ^ hash >> 32;; position++) {
        uint32_t *slot = &index->slots[position & index->mask];
        const struct node *node = &index->nodes[*slot];
        if (*slot == 0 ||
            (node->parent == edge->parent && node->is_pattern == edge->is_pattern &&
             node->length == edge->length && memcmp(node->text, edge->text, edge->length) == 0)) {
            return slot;
        }
    }
}

static struct node *add_edge(struct rule_index *index, struct node *parent, const char *part)
{
    struct node edge = {.parent = parent, .text = "", .is_pattern = true};
    if (part != NULL) {
        edge.text = part;
        edge.is_pattern = strchr(part, '*') != NULL;
        edge.length = strlen(part) - (edge.is_pattern ? 2 : 0);
        parent->has_pattern_child |= edge.is_pattern;
        parent->has_name_child |= !edge.is_pattern;
    }
    uint32_t *slot = find_slot(index, &edge);
    if (*slot == 0) {
        *slot = (uint32_t)index->node_count++;
        index->nodes[*slot] = edge;
    }
    return &index->nodes[*slot];
}

struct rule_index *rule_index_create(const struct policy_rule *rules, size_t count)
{
    struct rule_index *index = xmalloc(sizeof(*index));
    size_t most_nodes = count * PARTS + 1;
    size_t slot_count = 2;
    while (slot_count < 2 * most_nodes) {
        slot_count *= 2;
    }
    index->nodes = xcalloc(most_nodes, sizeof(*index->nodes));
    index->node_count = 1;
    index->slots = xcalloc(slot_count, sizeof(*index->slots));
    index->mask = slot_count - 1;
    for (size_t position = 0; position < count; position++) {
        const struct policy_rule *rule = &rules[position];
        const char *parts[PARTS] = {rule->action, rule->tool, rule->model, rule->agent_kind};
        struct node *node = index->nodes;
        for (size_t level = 0; level < PARTS; level++) {
            node = add_edge(index, node, parts[level]);
        }
        if (node->rule == NULL || rule->decision < node->rule->decision) {
            node->rule = rule;
        }
    }
    return index;
}

void rule_index_destroy(struct rule_index *index)
{
    if (index != NULL) {
        free(index->nodes);
        free(index->slots);
        free(index);
    }
}

struct search {
    const struct rule_index *index;
    const char *parts[PARTS];
    enum rule_grants grants;
};

static const struct policy_rule *search_below(const struct search *search, const struct node *node,
                                              size_t level);

static const struct policy_rule *follow(const struct search *search, struct node edge, size_t level)
{
    uint32_t position = *find_slot(search->index, &edge);
    return position != 0 ? search_below(search, &search->index->nodes[position], level + 1) : NULL;
}

static bool may_match(const struct search *search, const struct policy_rule *rule)
{
    if (search->grants == GRANTS_ANY || rule->decision <= POLICY_ASK) {
        return true;
    }
    return search->grants == GRANTS_EXACT && rule->action != NULL &&
           strcmp(rule->action, search->parts[0]) == 0;
}

static const struct policy_rule *search_below(const struct search *search, const struct node *node,
                                              size_t level)
{
    if (level == PARTS) {
        return may_match(search, node->rule) ? node->rule : NULL;
    }
    const char *part = search->parts[level];
    const struct policy_rule *rule = NULL;
    if (part != NULL && node->has_name_child) {
        struct node name = {.parent = node, .text = part, .length = strlen(part)};
        rule = follow(search, name, level);
        name.length = rule == NULL && level == 0 ? action_host_length(part) : 0;
        if (name.length > 0) {
            rule = follow(search, name, level);
        }
    }
    struct node pattern = {.parent = node, .text = part != NULL ? part : "", .is_pattern = true};
    pattern.length = node->has_pattern_child ? strlen(pattern.text) : 0;
    while (rule == NULL) {
        const char *dot = memrchr(pattern.text, '.', pattern.length);
        pattern.length = dot != NULL ? (size_t)(dot - pattern.text) : 0;
        rule = follow(search, pattern, level);
        if (pattern.length == 0) {
            break;
        }
    }
    return rule;
}

const struct policy_rule *rule_index_find(const struct rule_index *index,
                                          const struct policy_key *key, enum rule_grants grants)
{
    struct search search = {index, {key->action, key->tool, key->model, key->agent_kind}, grants};
    return search_below(&search, index->nodes, 0);
}
