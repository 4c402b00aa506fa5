#include "common/policy/diff_list.h"

#include "common/base/text.h"
#include "common/policy/index.h"

#include <stdlib.h>
#include <string.h>

/* One term of the list. The first source stands for no match, and has none. */
struct diff_source {
    const struct term *term;
    bool is_listed_endpoint;
    bool is_changed;
    struct diff_source *first; /* Of the sources of this term's rule. It holds `reported`. */
    uint32_t reported;
    struct region region;
    struct span spans[REGION_PARTS];
    struct span endpoint_spans[REGION_PARTS];
};

enum { OWN_RULES, LISTED_ENDPOINTS, SHIPPED_RULES, TERM_SETS };

static const struct terms *terms_of(const struct diff_list *list, int set)
{
    static const struct terms none;
    const struct policy_layer *layers[TERM_SETS] = {
        [OWN_RULES] = list->layer,
        [LISTED_ENDPOINTS] = list->layer != NULL ? list->layer->endpoints : NULL,
        [SHIPPED_RULES] = list->shipped,
    };
    return layers[set] != NULL ? rule_index_terms(layers[set]->index) : &none;
}

void diff_list_add_words(const struct diff_list *list, struct vocabulary *vocabulary)
{
    for (int set = 0; set < TERM_SETS; set++) {
        const struct terms *terms = terms_of(list, set);
        for (size_t index = 0; index < terms->count; index++) {
            vocabulary_add(vocabulary, &terms->items[index]);
        }
    }
}

static char *identity_of(const struct term *term)
{
    const struct policy_rule *rule = term->rule;
    return xasprintf("%d %u %s\n%s\n%s\n%s\n%d", (int)term->reach, term->port, term->name,
                     rule->tool != NULL ? rule->tool : "", rule->model != NULL ? rule->model : "",
                     rule->agent_kind != NULL ? rule->agent_kind : "", (int)rule->decision);
}

static void add_sources(struct diff_list *list, const struct diff_list *other, int set,
                        const struct vocabulary *vocabulary)
{
    AUTO_STRINGS struct strings known = {0};
    const struct terms *terms = terms_of(other, set);
    for (size_t index = 0; index < terms->count; index++) {
        AUTO_FREE char *identity = identity_of(&terms->items[index]);
        strings_add(&known, identity);
    }
    strings_sort(&known);
    terms = terms_of(list, set);
    for (size_t index = 0; index < terms->count; index++) {
        const struct term *term = &terms->items[index];
        AUTO_FREE char *identity = identity_of(term);
        struct diff_source *source = &list->sources[list->source_count++];
        source->term = term;
        source->is_listed_endpoint = set == LISTED_ENDPOINTS;
        source->is_changed = !strings_search(&known, identity);
        source->first = index > 0 && term[-1].rule == term->rule ? source[-1].first : source;
        source->region = region_of_term(term, vocabulary, source->spans);
    }
}

/* `host` may be NULL. */
static void add_entry(struct diff_list *list, const struct diff_source *action,
                      const struct diff_source *host, const struct region *region)
{
    struct diff_entry *entry = ARRAY_PUSH(list->entries, list->count);
    entry->match = (struct match){action->term, host != NULL ? host->term : NULL};
    const struct policy_rule *rule = match_rule(entry->match);
    enum policy_decision silence = list->shipped != NULL ? POLICY_ASK : POLICY_ALLOW;
    entry->decision = rule != NULL ? rule->decision : silence;
    entry->region = *region;
    const struct diff_source *cause = host != NULL && !action->is_changed ? host : action;
    if (cause->is_changed) {
        entry->cause = cause->term->rule;
        entry->reported = &cause->first->reported;
    }
}

static bool has_name(const struct diff_source *source)
{
    return source->term != NULL && source->term->reach != TERM_ANY;
}

/* False if the source has no say on the hosts of model endpoints. */
static bool find_endpoints(struct diff_source *source, const struct vocabulary *vocabulary,
                           struct region *region)
{
    struct term endpoints;
    *region = source->region;
    if (!match_endpoints_of(source->term, &endpoints)) {
        return source->is_listed_endpoint;
    }
    *region = region_of_term(&endpoints, vocabulary, source->endpoint_spans);
    free(endpoints.name);
    return true;
}

/* A ceiling's answer for a model endpoint follows from two terms, so each pair gets an entry. */
static void add_endpoint_entries(struct diff_list *list, const struct vocabulary *vocabulary)
{
    AUTO_FREE size_t *actions = xcalloc(list->source_count, sizeof(*actions));
    size_t count = 0;
    for (size_t index = 0; index < list->source_count; index++) {
        const struct diff_source *source = &list->sources[index];
        if (!source->is_listed_endpoint &&
            (!has_name(source) || text_starts_with(source->term->name, "model"))) {
            actions[count++] = index;
        }
    }
    for (size_t position = 1; position < list->source_count; position++) {
        struct diff_source *host = &list->sources[position];
        struct region endpoints;
        bool has_say = find_endpoints(host, vocabulary, &endpoints);
        for (size_t index = 0; has_say && index < count; index++) {
            const struct diff_source *action = &list->sources[actions[index]];
            struct region both;
            /* Of the terms that name no action, the same one is the best for both keys. */
            if ((has_name(action) || has_name(host)) &&
                region_intersect(&action->region, &endpoints, &both)) {
                add_entry(list, action, host, &both);
            }
        }
    }
}

/* Orders the entry's action against the first `length` bytes of a name, as strcmp would. */
static int compare_action(const struct diff_entry *entry, const char *name, size_t length)
{
    const struct span *span = entry->region.parts[REGION_ACTION];
    int order = memcmp(span->typical, name, span->length < length ? span->length : length);
    return order != 0 ? order : (span->length > length) - (span->length < length);
}

static int compare_actions(const void *left, const void *right)
{
    const struct span *span =
        (*(const struct diff_entry *const *)right)->region.parts[REGION_ACTION];
    return compare_action(*(const struct diff_entry *const *)left, span->typical, span->length);
}

static int compare_places(const void *left, const void *right)
{
    const struct diff_entry *first = *(const struct diff_entry *const *)left;
    const struct diff_entry *second = *(const struct diff_entry *const *)right;
    return (first > second) - (first < second);
}

static void sort_entries(struct diff_list *list)
{
    list->by_action = xcalloc(list->count, sizeof(struct diff_entry *));
    list->nearby = xcalloc(list->count, sizeof(struct diff_entry *));
    for (size_t index = 0; index < list->count; index++) {
        list->by_action[index] = &list->entries[index];
    }
    qsort(list->by_action, list->count, sizeof(struct diff_entry *), compare_actions);
}

void diff_list_fill(struct diff_list *list, const struct diff_list *other,
                    const struct vocabulary *vocabulary)
{
    size_t most = 1;
    for (int set = 0; set < TERM_SETS; set++) {
        most += terms_of(list, set)->count;
    }
    list->sources = xcalloc(most, sizeof(*list->sources));
    struct diff_source *no_match = &list->sources[list->source_count++];
    struct term everything = {&(struct policy_rule){0}, TERM_ANY, (char[]){""}, 0};
    no_match->region = region_of_term(&everything, vocabulary, no_match->spans);
    for (int set = 0; set < TERM_SETS; set++) {
        add_sources(list, other, set, vocabulary);
    }
    for (size_t index = 0; index < list->source_count; index++) {
        if (!list->sources[index].is_listed_endpoint) {
            add_entry(list, &list->sources[index], NULL, &list->sources[index].region);
        }
    }
    if (list->shipped == NULL) {
        add_endpoint_entries(list, vocabulary);
    }
    sort_entries(list);
}

/* The position in `by_action` of the first action that is not before the name. */
static size_t find_first(const struct diff_list *list, const char *name, size_t length)
{
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_action(list->by_action[middle], name, length) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

size_t diff_list_find_nearby(const struct diff_list *list, const struct region *region)
{
    const struct span *action = region->parts[REGION_ACTION];
    size_t count = 0;
    /* First each name that the action lies below, and last all that start with the action. */
    for (size_t length = 0; length <= action->length; length++) {
        bool is_whole = length == action->length;
        if (length > 0 && !is_whole && action->typical[length] != '.') {
            continue;
        }
        for (size_t index = find_first(list, action->typical, length); index < list->count;
             index++) {
            const struct diff_entry *entry = list->by_action[index];
            const struct span *other = entry->region.parts[REGION_ACTION];
            if ((is_whole ? other->length < length : other->length != length) ||
                memcmp(other->typical, action->typical, length) != 0) {
                break;
            }
            list->nearby[count] = entry;
            count += entry->can_win;
        }
    }
    qsort(list->nearby, count, sizeof(struct diff_entry *), compare_places);
    return count;
}

bool diff_list_wins(const struct diff_list *list, const struct diff_entry *entry,
                    const struct lookup *key)
{
    struct match match = list->layer != NULL ? match_layer(list->layer, key) : (struct match){0};
    if (match.action == NULL && list->shipped != NULL) {
        match = match_layer(list->shipped, key);
    }
    return match.action == entry->match.action && match.host == entry->match.host;
}

void diff_list_finish(struct diff_list *list)
{
    for (size_t index = 0; index < list->source_count; index++) {
        region_spans_finish(list->sources[index].spans);
        region_spans_finish(list->sources[index].endpoint_spans);
    }
    free(list->sources);
    free(list->entries);
    free(list->by_action);
    free(list->nearby);
    policy_layer_release(&list->shipped);
}
