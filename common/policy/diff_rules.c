/*
 * A key's decision changes from that of the old rule that wins it to that of the new one. Two rules
 * win some key together only if they win the typical key of the region that they share, since the
 * fewest rivals match that one. So one key for each pair decides the matter exactly. Where a third
 * list caps both answers, the same holds for triples.
 */
#include "common/policy/diff_rules.h"

#include "common/policy/index.h"
#include "common/policy/region.h"

#include <stdlib.h>

enum { DECISIONS = POLICY_ALLOW + 1 };

struct entry {
    const struct policy_rule *rule; /* NULL stands for no match. */
    enum policy_decision decision;
    struct span spans[REGION_PARTS];
    struct region region;
    bool changed;      /* The other version has no such rule. */
    bool can_win;      /* Within the zone that is being searched. */
    uint32_t reported; /* A bit for each pair of decisions. */
};

struct list {
    const struct policy_layer *layer; /* May be NULL. */
    struct policy *grants;            /* For defaults: the layer over the shipped ones. */
    struct entry *entries;
    size_t count;
};

struct comparison {
    cJSON *report;
    const char *ceiling;
    const char *setting;
    struct vocabulary vocabulary;
    struct list before;
    struct list after;
    struct list cap;
};

static const struct policy_rule *winner(const struct list *list, const struct policy_key *key)
{
    if (list->grants != NULL) {
        return policy_decide(list->grants, key).rule;
    }
    return list->layer != NULL ? rule_index_find(list->layer->index, key, GRANTS_ANY) : NULL;
}

static char *identity_of(const struct policy_rule *rule)
{
    return xasprintf("%s\n%s\n%s\n%s\n%d", rule->action != NULL ? rule->action : "",
                     rule->tool != NULL ? rule->tool : "", rule->model != NULL ? rule->model : "",
                     rule->agent_kind != NULL ? rule->agent_kind : "", (int)rule->decision);
}

static struct entry *add_entry(struct list *list, const struct policy_rule *rule,
                               const struct vocabulary *vocabulary)
{
    struct entry *entry = &list->entries[list->count++];
    entry->rule = rule;
    entry->decision = rule->decision;
    entry->region = region_of_rule(rule, vocabulary, entry->spans);
    return entry;
}

static void fill_list(struct list *list, const struct policy_layer *other,
                      const struct vocabulary *vocabulary)
{
    AUTO_STRINGS struct strings known = {0};
    for (size_t index = 0; other != NULL && index < other->rule_count; index++) {
        AUTO_FREE char *identity = identity_of(&other->rules[index]);
        strings_add(&known, identity);
    }
    strings_sort(&known);
    const struct policy_layer *shipped =
        list->grants != NULL ? policy_find_layer(list->grants, POLICY_LAYER_SHIPPED) : NULL;
    size_t own_count = list->layer != NULL ? list->layer->rule_count : 0;
    size_t shipped_count = shipped != NULL ? shipped->rule_count : 0;
    list->entries = xcalloc(1 + own_count + shipped_count, sizeof(*list->entries));

    struct policy_rule no_match = {.decision = shipped != NULL ? POLICY_ASK : POLICY_ALLOW};
    add_entry(list, &no_match, vocabulary)->rule = NULL;
    for (size_t index = 0; index < own_count; index++) {
        const struct policy_rule *rule = &list->layer->rules[index];
        AUTO_FREE char *identity = identity_of(rule);
        add_entry(list, rule, vocabulary)->changed = !strings_search(&known, identity);
    }
    for (size_t index = 0; index < shipped_count; index++) {
        add_entry(list, &shipped->rules[index], vocabulary);
    }
}

static void list_finish(struct list *list)
{
    for (size_t index = 0; index < list->count; index++) {
        region_spans_finish(list->entries[index].spans);
    }
    free(list->entries);
    policy_release(&list->grants);
}

static void mark_winners(struct list *list, const struct region *zone)
{
    for (size_t index = 0; index < list->count; index++) {
        struct entry *entry = &list->entries[index];
        struct region inside;
        entry->can_win = region_intersect(&entry->region, zone, &inside);
        if (entry->can_win) {
            struct policy_key key = region_typical_key(&inside);
            entry->can_win = winner(list, &key) == entry->rule;
        }
    }
}

/* The rule of each list that is to win one key. */
struct triple {
    struct entry *before;
    struct entry *after;
    const struct entry *cap;
};

static bool wins_pair(const struct comparison *comparison, const struct triple *triple,
                      const struct policy_key *key)
{
    return winner(&comparison->before, key) == triple->before->rule &&
           winner(&comparison->after, key) == triple->after->rule;
}

static bool wins_all(const struct comparison *comparison, const struct triple *triple,
                     const struct policy_key *key)
{
    return winner(&comparison->cap, key) == triple->cap->rule && wins_pair(comparison, triple, key);
}

/* Prefers the main agent and an everyday action, where those show the same change. */
static cJSON *make_example(const struct comparison *comparison, const struct triple *triple,
                           struct policy_key key)
{
    static const char *const everyday[] = {
        "exec.path.curl",
        "net.connect.com.example.443",
        "git.push",
        "workspace.apply",
    };
    struct policy_key plainer = key;
    plainer.agent_kind = POLICY_MAIN_AGENT;
    if (wins_all(comparison, triple, &plainer)) {
        key = plainer;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(everyday); index++) {
        plainer = key;
        plainer.action = everyday[index];
        if (wins_all(comparison, triple, &plainer)) {
            key = plainer;
            break;
        }
    }
    cJSON *example = json_object();
    json_set_string(example, "action", key.action);
    json_set_string(example, "tool", key.tool);
    json_set_string(example, "model", key.model);
    json_set_string(example, "agent_kind", key.agent_kind);
    return example;
}

static void report_triple(const struct comparison *comparison, const struct triple *triple,
                          const struct region *shared)
{
    struct entry *cause = triple->after->changed ? triple->after : triple->before;
    enum policy_decision cap = triple->cap->decision;
    enum policy_decision before = policy_decision_combine(triple->before->decision, cap);
    enum policy_decision after = policy_decision_combine(triple->after->decision, cap);
    uint32_t bit = UINT32_C(1) << (before * DECISIONS + after);
    struct region region;
    if (before == after || (cause->reported & bit) != 0 ||
        !region_intersect(shared, &triple->cap->region, &region)) {
        return;
    }
    struct policy_key key = region_typical_key(&region);
    if (!wins_all(comparison, triple, &key)) {
        return;
    }
    cause->reported |= bit;
    AUTO_FREE char *subject = policy_rule_describe(cause->rule);
    AUTO_JSON cJSON *change = json_object();
    json_set_string(change, "ceiling", comparison->ceiling);
    json_set_string(change, "setting", comparison->setting);
    json_set_string(change, "subject", subject);
    json_set_string(change, "before", policy_decision_name(before));
    json_set_string(change, "after", policy_decision_name(after));
    json_set(change, "example", make_example(comparison, triple, key));
    enum policy_decision both = policy_decision_combine(before, after);
    if (both != after) {
        json_push(json_get(comparison->report, "widens"), json_copy(change));
    }
    if (both != before) {
        json_push(json_get(comparison->report, "narrows"), json_copy(change));
    }
}

/* Whether any decision that the cap gives would make this pair a change that is not yet listed. */
static bool could_be_news(const struct triple *pair, unsigned cap_decisions)
{
    const struct entry *cause = pair->after->changed ? pair->after : pair->before;
    for (enum policy_decision cap = POLICY_DENY; cap <= POLICY_ALLOW; cap++) {
        if ((cap_decisions >> cap & 1) != 0) {
            enum policy_decision before = policy_decision_combine(pair->before->decision, cap);
            enum policy_decision after = policy_decision_combine(pair->after->decision, cap);
            if (before != after && (cause->reported >> (before * DECISIONS + after) & 1) == 0) {
                return true;
            }
        }
    }
    return false;
}

static void compare_pair(const struct comparison *comparison, struct triple triple,
                         const struct region *shared)
{
    struct policy_key key = region_typical_key(shared);
    if (!wins_pair(comparison, &triple, &key)) {
        return;
    }
    for (size_t index = 0; index < comparison->cap.count; index++) {
        triple.cap = &comparison->cap.entries[index];
        if (triple.cap->can_win) {
            report_triple(comparison, &triple, shared);
        }
    }
}

static void compare_zone(struct comparison *comparison, const struct region *zone)
{
    mark_winners(&comparison->before, zone);
    mark_winners(&comparison->after, zone);
    mark_winners(&comparison->cap, zone);
    unsigned cap_decisions = 0;
    for (size_t index = 0; index < comparison->cap.count; index++) {
        const struct entry *cap = &comparison->cap.entries[index];
        cap_decisions |= cap->can_win ? 1U << cap->decision : 0;
    }
    for (size_t row = 0; row < comparison->after.count; row++) {
        struct triple pair = {.after = &comparison->after.entries[row]};
        struct region inside;
        if (!pair.after->can_win || !region_intersect(&pair.after->region, zone, &inside)) {
            continue;
        }
        for (size_t column = 0; column < comparison->before.count; column++) {
            struct region shared;
            pair.before = &comparison->before.entries[column];
            if (pair.before->can_win && (pair.before->changed || pair.after->changed) &&
                pair.before->decision != pair.after->decision &&
                region_intersect(&pair.before->region, &inside, &shared) &&
                could_be_news(&pair, cap_decisions)) {
                compare_pair(comparison, pair, &shared);
            }
        }
    }
}

/* A zone is an action pattern, or NULL for all, within which the lists follow one logic. */
static void compare(struct comparison *comparison, char *const *zones, size_t zone_count)
{
    struct vocabulary *vocabulary = &comparison->vocabulary;
    vocabulary_add(vocabulary, comparison->before.layer);
    vocabulary_add(vocabulary, comparison->after.layer);
    vocabulary_add(vocabulary, comparison->cap.layer);
    vocabulary_close(vocabulary);
    fill_list(&comparison->before, comparison->after.layer, vocabulary);
    fill_list(&comparison->after, comparison->before.layer, vocabulary);
    fill_list(&comparison->cap, NULL, vocabulary);
    for (size_t index = 0; index < zone_count; index++) {
        struct span spans[REGION_PARTS];
        struct policy_rule rule = {.action = zones[index]};
        struct region zone = region_of_rule(&rule, vocabulary, spans);
        compare_zone(comparison, &zone);
        region_spans_finish(spans);
    }
    list_finish(&comparison->before);
    list_finish(&comparison->after);
    list_finish(&comparison->cap);
    vocabulary_finish(vocabulary);
}

void diff_caps(cJSON *report, const struct policy_change *change)
{
    struct comparison comparison = {
        .report = report,
        .ceiling = change->name,
        .setting = "rules",
        .before.layer = change->before,
        .after.layer = change->after,
        .cap.layer = change->org,
    };
    compare(&comparison, (char *[]){NULL}, 1);
}

static struct list defaults_of(const struct policy_layer *ceiling)
{
    struct list list = {.grants = policy_create()};
    if (ceiling != NULL && ceiling->defaults != NULL) {
        struct error impossible = {0}; /* It is the first of its kind, and has no budget. */
        policy_add(list.grants, ceiling->defaults, &impossible);
        list.layer = ceiling->defaults;
    }
    return list;
}

void diff_defaults(cJSON *report, const struct policy_change *change)
{
    /* Defaults cannot grant these two as they do other actions. */
    static char loopback[] = "net.connect.localhost";
    static char served[] = "net.serve.*";
    if (change->org != NULL) {
        return;
    }
    struct comparison comparison = {
        .report = report,
        .ceiling = change->name,
        .setting = "defaults.rules",
        .before = defaults_of(change->before),
        .after = defaults_of(change->after),
        .cap.layer = change->after,
    };
    compare(&comparison, (char *[]){NULL, loopback, served}, 3);
}
