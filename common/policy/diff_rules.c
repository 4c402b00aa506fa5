/*
 * A key's decision changes from that of the old entry that wins it to that of the new one. Two
 * entries win some key together only if they win the typical key of the region that they share,
 * since the fewest rivals match that one. So one key for each pair decides the matter exactly.
 * Where a third list caps both answers, the same holds for triples.
 */
#include "common/policy/diff_rules.h"

#include "common/policy/action.h"
#include "common/policy/diff_list.h"

enum { DECISIONS = POLICY_ALLOW + 1 };

struct comparison {
    cJSON *report;
    const char *ceiling;
    const char *setting;
    struct vocabulary vocabulary;
    struct diff_list before;
    struct diff_list after;
    struct diff_list cap;
};

static void mark_winners(struct diff_list *list, const struct region *zone,
                         const struct vocabulary *vocabulary)
{
    for (size_t index = 0; index < list->count; index++) {
        struct diff_entry *entry = &list->entries[index];
        struct region inside;
        entry->can_win = region_intersect(&entry->region, zone, &inside);
        if (entry->can_win) {
            struct lookup key = region_typical_key(&inside, vocabulary);
            entry->can_win = diff_list_wins(list, entry, &key);
        }
    }
}

/* The entry of each list that is to win one key. */
struct triple {
    const struct diff_entry *before;
    const struct diff_entry *after;
    const struct diff_entry *cap;
};

static const struct diff_entry *changed_side(const struct triple *triple)
{
    return triple->after->cause != NULL ? triple->after : triple->before;
}

static bool wins_pair(const struct comparison *comparison, const struct triple *triple,
                      const struct lookup *key)
{
    return diff_list_wins(&comparison->before, triple->before, key) &&
           diff_list_wins(&comparison->after, triple->after, key);
}

static bool wins_all(const struct comparison *comparison, const struct triple *triple,
                     const struct lookup *key)
{
    return diff_list_wins(&comparison->cap, triple->cap, key) && wins_pair(comparison, triple, key);
}

/* Prefers the main agent, the usual port and an everyday action, where those show the change. */
static struct lookup simplify(const struct comparison *comparison, const struct triple *triple,
                              struct lookup key)
{
    static const char *const everyday[] = {
        "exec.path.curl",
        "net.connect.com.example.443",
        "git.push",
        "workspace.apply",
    };
    struct lookup plainer = key;
    plainer.agent_kind = POLICY_MAIN_AGENT;
    key = wins_all(comparison, triple, &plainer) ? plainer : key;
    for (size_t index = 0; index < ARRAY_LENGTH(everyday); index++) {
        plainer = lookup_of_key(&(struct policy_key){.action = everyday[index],
                                                     .tool = key.tool,
                                                     .model = key.model,
                                                     .agent_kind = key.agent_kind},
                                0);
        if (wins_all(comparison, triple, &plainer)) {
            return plainer;
        }
    }
    plainer = key;
    plainer.port = key.port != 0 ? TERM_USUAL_PORT : 0;
    return wins_all(comparison, triple, &plainer) ? plainer : key;
}

static cJSON *make_example(struct lookup key)
{
    AUTO_FREE char *action = lookup_action(&key);
    cJSON *example = json_object();
    json_set_string(example, "action", action);
    if (lookup_is_within(&key, ACTION_FETCH) && key.port != 0 && key.port != TERM_USUAL_PORT) {
        json_set_integer(example, "port", key.port);
    }
    json_set_string(example, "tool", key.tool);
    json_set_string(example, "model", key.model);
    json_set_string(example, "agent_kind", key.agent_kind);
    return example;
}

static void report_triple(const struct comparison *comparison, const struct triple *triple,
                          const struct region *shared)
{
    const struct diff_entry *changed = changed_side(triple);
    enum policy_decision cap = triple->cap->decision;
    enum policy_decision before = policy_decision_combine(triple->before->decision, cap);
    enum policy_decision after = policy_decision_combine(triple->after->decision, cap);
    uint32_t bit = UINT32_C(1) << (before * DECISIONS + after);
    struct region region;
    if (before == after || (*changed->reported & bit) != 0 ||
        !region_intersect(shared, &triple->cap->region, &region)) {
        return;
    }
    struct lookup key = region_typical_key(&region, &comparison->vocabulary);
    if (!wins_all(comparison, triple, &key)) {
        return;
    }
    *changed->reported |= bit;
    AUTO_FREE char *subject = policy_rule_describe(changed->cause);
    AUTO_JSON cJSON *change = json_object();
    json_set_string(change, "ceiling", comparison->ceiling);
    json_set_string(change, "setting", comparison->setting);
    json_set_string(change, "subject", subject);
    json_set_string(change, "before", policy_decision_name(before));
    json_set_string(change, "after", policy_decision_name(after));
    json_set(change, "example", make_example(simplify(comparison, triple, key)));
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
    const struct diff_entry *changed = changed_side(pair);
    for (enum policy_decision cap = POLICY_DENY; cap <= POLICY_ALLOW; cap++) {
        if ((cap_decisions >> cap & 1) != 0) {
            enum policy_decision before = policy_decision_combine(pair->before->decision, cap);
            enum policy_decision after = policy_decision_combine(pair->after->decision, cap);
            if (before != after && (*changed->reported >> (before * DECISIONS + after) & 1) == 0) {
                return true;
            }
        }
    }
    return false;
}

static void compare_pair(const struct comparison *comparison, struct triple triple,
                         const struct region *shared)
{
    struct lookup key = region_typical_key(shared, &comparison->vocabulary);
    if (!wins_pair(comparison, &triple, &key)) {
        return;
    }
    size_t count = diff_list_find_nearby(&comparison->cap, shared);
    for (size_t index = 0; index < count; index++) {
        triple.cap = comparison->cap.nearby[index];
        report_triple(comparison, &triple, shared);
    }
}

static void compare_zone(struct comparison *comparison, const struct region *zone)
{
    mark_winners(&comparison->before, zone, &comparison->vocabulary);
    mark_winners(&comparison->after, zone, &comparison->vocabulary);
    mark_winners(&comparison->cap, zone, &comparison->vocabulary);
    unsigned cap_decisions = 0;
    for (size_t index = 0; index < comparison->cap.count; index++) {
        const struct diff_entry *cap = &comparison->cap.entries[index];
        cap_decisions |= cap->can_win ? 1U << cap->decision : 0;
    }
    for (size_t row = 0; row < comparison->after.count; row++) {
        struct triple pair = {.after = &comparison->after.entries[row]};
        struct region inside;
        if (!pair.after->can_win || !region_intersect(&pair.after->region, zone, &inside)) {
            continue;
        }
        size_t count = diff_list_find_nearby(&comparison->before, &inside);
        for (size_t column = 0; column < count; column++) {
            struct region shared;
            pair.before = comparison->before.nearby[column];
            if (changed_side(&pair)->cause != NULL &&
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
    diff_list_add_words(&comparison->before, vocabulary);
    diff_list_add_words(&comparison->after, vocabulary);
    diff_list_add_words(&comparison->cap, vocabulary);
    vocabulary_close(vocabulary);
    diff_list_fill(&comparison->before, &comparison->after, vocabulary);
    diff_list_fill(&comparison->after, &comparison->before, vocabulary);
    diff_list_fill(&comparison->cap, &comparison->cap, vocabulary);
    for (size_t index = 0; index < zone_count; index++) {
        struct span spans[REGION_PARTS];
        struct policy_rule rule = {.action = zones[index]};
        AUTO_TERMS struct terms terms = {0};
        terms_add_rule(&terms, &rule);
        struct region zone = region_of_term(terms.items, vocabulary, spans);
        compare_zone(comparison, &zone);
        region_spans_finish(spans);
    }
    diff_list_finish(&comparison->before);
    diff_list_finish(&comparison->after);
    diff_list_finish(&comparison->cap);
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

static struct diff_list defaults_of(const struct policy_layer *ceiling)
{
    return (struct diff_list){.layer = ceiling != NULL ? ceiling->defaults : NULL,
                              .shipped = policy_layer_shipped()};
}

void diff_defaults(cJSON *report, const struct policy_change *change)
{
    /* Defaults cannot grant these two as they do other actions. */
    static char loopback[] = ACTION_LOCALHOST;
    static char served[] = ACTION_SERVE ".*";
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
