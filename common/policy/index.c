/*
 * The index is a tree with one level for each part of a key, and a term at each leaf. All its edges
 * live in one hash table. A search tries each level's spellings from the most specific to the
 * least, so the first leaf that it reaches is the winner.
 */
#include "common/policy/index.h"

#include <stdlib.h>
#include <string.h>

enum { PARTS = 4 };

/* The edge from a parent, and the node that it leads to. */
struct node {
    const struct node *parent;
    enum term_reach reach;
    const char *text;
    size_t length;
    uint16_t port;          /* Only on an action's edge. */
    unsigned child_reaches; /* A bit for each reach that some child has. */
    bool has_port_child;
    const struct term *term; /* At a leaf. */
};

struct rule_index {
    struct terms terms;
    struct node *nodes; /* The first is the root. */
    size_t node_count;
    uint32_t *slots; /* Positions in `nodes`, and 0 where free. At most half are in use. */
    size_t mask;
};

static bool is_same_edge(const struct node *left, const struct node *right)
{
    return left->parent == right->parent && left->reach == right->reach &&
           left->port == right->port && left->length == right->length &&
           memcmp(left->text, right->text, left->length) == 0;
}

/* The slot that holds this edge, or else the free one where it belongs. */
static uint32_t *find_slot(const struct rule_index *index, const struct node *edge)
{
    uint64_t hash = (uint64_t)(edge->parent - index->nodes) << 18 | edge->port << 2 | edge->reach;
    hash = (hash + 1) * 0x9E3779B97F4A7C15U;
    for (size_t offset = 0; offset < edge->length; offset++) {
        hash = (hash ^ (unsigned char)edge->text[offset]) * 0x100000001B3U;
    }
    for (size_t position = hash ^ hash >> 32;; position++) {
        uint32_t *slot = &index->slots[position & index->mask];
        if (*slot == 0 || is_same_edge(&index->nodes[*slot], edge)) {
            return slot;
        }
    }
}

static struct node *add_edge(struct rule_index *index, struct node *parent, struct node edge)
{
    edge.parent = parent;
    parent->child_reaches |= 1U << edge.reach;
    parent->has_port_child |= edge.port != 0;
    uint32_t *slot = find_slot(index, &edge);
    if (*slot == 0) {
        *slot = (uint32_t)index->node_count++;
        index->nodes[*slot] = edge;
    }
    return &index->nodes[*slot];
}

/* For a name, a pattern or an absent part. */
static struct node edge_of_part(const char *part)
{
    if (part == NULL) {
        return (struct node){.reach = TERM_ANY, .text = ""};
    }
    bool is_pattern = strchr(part, '*') != NULL;
    return (struct node){.reach = is_pattern ? TERM_BELOW : TERM_NAME,
                         .text = part,
                         .length = strlen(part) - (is_pattern ? 2 : 0)};
}

static void add_leaf(struct rule_index *index, const struct term *term)
{
    const struct policy_rule *rule = term->rule;
    struct node action = {
        .reach = term->reach, .text = term->name, .length = strlen(term->name), .port = term->port};
    struct node *node = add_edge(index, index->nodes, action);
    node = add_edge(index, node, edge_of_part(rule->tool));
    node = add_edge(index, node, edge_of_part(rule->model));
    node = add_edge(index, node, edge_of_part(rule->agent_kind));
    if (node->term == NULL || rule->decision < node->term->rule->decision) {
        node->term = term;
    }
}

struct rule_index *rule_index_create(const struct policy_rule *rules, size_t count)
{
    struct rule_index *index = xmalloc(sizeof(*index));
    for (size_t position = 0; position < count; position++) {
        terms_add_rule(&index->terms, &rules[position]);
    }
    size_t most_nodes = index->terms.count * PARTS + 1;
    size_t slot_count = 2;
    while (slot_count < 2 * most_nodes) {
        slot_count *= 2;
    }
    index->nodes = xcalloc(most_nodes, sizeof(*index->nodes));
    index->node_count = 1;
    index->slots = xcalloc(slot_count, sizeof(*index->slots));
    index->mask = slot_count - 1;
    for (size_t position = 0; position < index->terms.count; position++) {
        add_leaf(index, &index->terms.items[position]);
    }
    return index;
}

void rule_index_destroy(struct rule_index *index)
{
    if (index != NULL) {
        terms_finish(&index->terms);
        free(index->nodes);
        free(index->slots);
        free(index);
    }
}

const struct terms *rule_index_terms(const struct rule_index *index)
{
    return &index->terms;
}

struct search {
    const struct rule_index *index;
    const struct lookup *lookup;
    const char *parts[PARTS];
    enum rule_grants grants;
};

static const struct term *search_below(const struct search *search, const struct node *node,
                                       size_t level);

/* Tries the edge with the key's port, and then with any. */
static const struct term *follow(const struct search *search, struct node edge, size_t level)
{
    if ((edge.parent->child_reaches >> edge.reach & 1) == 0) {
        return NULL;
    }
    for (edge.port = edge.parent->has_port_child ? search->lookup->port : 0;; edge.port = 0) {
        uint32_t position = *find_slot(search->index, &edge);
        const struct term *term =
            position != 0 ? search_below(search, &search->index->nodes[position], level + 1) : NULL;
        if (term != NULL || edge.port == 0) {
            return term;
        }
    }
}

static bool may_match(const struct search *search, const struct term *term)
{
    if (search->grants == GRANTS_ANY || term->rule->decision <= POLICY_ASK) {
        return true;
    }
    return search->grants == GRANTS_EXACT && term->reach == TERM_NAME &&
           term->port == search->lookup->port;
}

static const struct term *search_names(const struct search *search, const struct node *node,
                                       size_t level)
{
    const char *part = search->parts[level];
    struct node edge = {.parent = node, .reach = TERM_NAME, .text = part};
    edge.length = level == 0 ? search->lookup->length : strlen(part);
    const struct term *term = follow(search, edge, level);
    edge.reach = TERM_DOMAIN;
    term = term != NULL ? term : follow(search, edge, level);
    edge.reach = TERM_BELOW;
    for (const char *dot; term == NULL && (dot = memrchr(part, '.', edge.length)) != NULL;) {
        edge.length = (size_t)(dot - part);
        term = follow(search, edge, level);
    }
    return term;
}

static const struct term *search_below(const struct search *search, const struct node *node,
                                       size_t level)
{
    if (level == PARTS) {
        return may_match(search, node->term) ? node->term : NULL;
    }
    const struct term *term =
        search->parts[level] != NULL ? search_names(search, node, level) : NULL;
    struct node any = {.parent = node, .reach = TERM_ANY, .text = ""};
    return term != NULL ? term : follow(search, any, level);
}

const struct term *rule_index_find(const struct rule_index *index, const struct lookup *lookup,
                                   enum rule_grants grants)
{
    struct search search = {
        index, lookup, {lookup->name, lookup->tool, lookup->model, lookup->agent_kind}, grants};
    return search_below(&search, index->nodes, 0);
}
