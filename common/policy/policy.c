#include "common/policy/policy.h"

#include "common/base/text.h"
#include "common/policy/match.h"

#include <stdlib.h>

struct policy {
    struct policy_layer **layers; /* Sorted by kind, and within a kind by when they were added. */
    size_t layer_count;
    struct strings ancestors;
    struct policy_settings settings;
};

static void insert_layer(struct policy *policy, struct policy_layer *layer)
{
    policy->layers =
        xreallocarray(policy->layers, policy->layer_count + 1, sizeof(struct policy_layer *));
    size_t position = policy->layer_count++;
    for (; position > 0 && policy->layers[position - 1]->kind > layer->kind; position--) {
        policy->layers[position] = policy->layers[position - 1];
    }
    policy->layers[position] = policy_layer_retain(layer);
}

static void refresh_settings(struct policy *policy)
{
    policy_settings_finish(&policy->settings);
    policy_settings_merge(&policy->settings, policy->layers, policy->layer_count);
}

struct policy *policy_create(void)
{
    struct policy *policy = xmalloc(sizeof(*policy));
    AUTO_LAYER struct policy_layer *shipped = policy_layer_shipped();
    insert_layer(policy, shipped);
    refresh_settings(policy);
    return policy;
}

static struct policy *copy_layers(const struct policy *policy,
                                  const enum policy_layer_kind *omitted)
{
    struct policy *copy = xmalloc(sizeof(*copy));
    for (size_t index = 0; index < policy->layer_count; index++) {
        if (omitted == NULL || policy->layers[index]->kind != *omitted) {
            insert_layer(copy, policy->layers[index]);
        }
    }
    strings_add_vector(&copy->ancestors, strings_vector(&policy->ancestors));
    refresh_settings(copy);
    return copy;
}

struct policy *policy_copy(const struct policy *policy)
{
    return copy_layers(policy, NULL);
}

struct policy *policy_copy_without(const struct policy *policy, enum policy_layer_kind kind)
{
    return copy_layers(policy, &kind);
}

void policy_release(struct policy **held)
{
    struct policy *policy = STEAL(*held);
    if (policy == NULL) {
        return;
    }
    for (size_t index = 0; index < policy->layer_count; index++) {
        policy_layer_release(&policy->layers[index]);
    }
    free(policy->layers);
    strings_finish(&policy->ancestors);
    policy_settings_finish(&policy->settings);
    free(policy);
}

static int check_currency(const struct policy *policy, const struct policy_layer *layer,
                          struct error *error)
{
    const char *currency = layer->settings.budget.currency;
    for (size_t index = 0; *currency != '\0' && index < policy->layer_count; index++) {
        const struct policy_layer *other = policy->layers[index];
        const char *other_currency = other->settings.budget.currency;
        if (*other_currency != '\0' && !text_equal(currency, other_currency)) {
            return error_set(error,
                             "%s has a budget in %s, but %s has one in %s. Use one .currency",
                             layer->name, currency, other->name, other_currency);
        }
    }
    return 0;
}

int policy_add(struct policy *policy, struct policy_layer *layer, struct error *error)
{
    bool is_first = policy_find_layer(policy, layer->kind) == NULL;
    if (!is_first && !policy_layer_kind_caps(layer->kind)) {
        return error_set(error, "%s: the policy already has a %s layer", layer->name,
                         policy_layer_kind_name(layer->kind));
    }
    if (check_currency(policy, layer, error) < 0) {
        return -1;
    }
    insert_layer(policy, layer);
    if (is_first && layer->defaults != NULL) {
        insert_layer(policy, layer->defaults);
    }
    refresh_settings(policy);
    return 0;
}

int policy_add_text(struct policy *policy, enum policy_layer_kind kind, const char *name,
                    const char *bytes, size_t length, struct error *error)
{
    AUTO_LAYER struct policy_layer *layer = NULL;
    if (policy_layer_parse(kind, name, bytes, length, &layer, error) < 0) {
        return -1;
    }
    return policy_add(policy, layer, error);
}

void policy_add_ancestor(struct policy *policy, const char *agent_kind)
{
    strings_add_unique(&policy->ancestors, agent_kind);
}

size_t policy_layer_count(const struct policy *policy)
{
    return policy->layer_count;
}

const struct policy_layer *policy_layer_at(const struct policy *policy, size_t index)
{
    return policy->layers[index];
}

const struct policy_layer *policy_find_layer(const struct policy *policy,
                                             enum policy_layer_kind kind)
{
    for (size_t index = 0; index < policy->layer_count; index++) {
        if (policy->layers[index]->kind == kind) {
            return policy->layers[index];
        }
    }
    return NULL;
}

cJSON *policy_layers_json(const struct policy *policy)
{
    cJSON *array = json_array();
    for (size_t index = 0; index < policy->layer_count; index++) {
        const struct policy_layer *layer = policy->layers[index];
        cJSON *entry = json_push(array, json_object());
        json_set_string(entry, "kind", policy_layer_kind_name(layer->kind));
        json_set_string(entry, "name", layer->name);
        json_set_string(entry, "sha256", layer->sha256);
    }
    return array;
}

const struct policy_settings *policy_settings(const struct policy *policy)
{
    return &policy->settings;
}

const struct policy_project *policy_project(const struct policy *policy)
{
    static const struct policy_project empty;
    const struct policy_layer *layer = policy_find_layer(policy, POLICY_LAYER_PROJECT);
    return layer != NULL ? &layer->project : &empty;
}

static void apply_amount(uint64_t *limit, const struct policy_amount *amount, uint64_t whole,
                         bool only_lowers)
{
    uint64_t resolved = policy_amount_resolve(amount, whole);
    if (resolved != 0 && (!only_lowers || *limit == 0 || resolved < *limit)) {
        *limit = resolved;
    }
}

struct policy_resources policy_resolve_limits(const struct policy *policy,
                                              const struct policy_limits *defaults, uint64_t cpus,
                                              uint64_t memory_bytes)
{
    struct policy_resources resources = {0};
    if (defaults != NULL) {
        resources.processes = policy_amount_resolve(&defaults->processes, cpus);
        resources.memory = policy_amount_resolve(&defaults->memory, memory_bytes);
    }
    for (size_t index = 0; index < policy->layer_count; index++) {
        const struct policy_layer *layer = policy->layers[index];
        bool caps = policy_layer_kind_caps(layer->kind);
        apply_amount(&resources.processes, &layer->limits.processes, cpus, caps);
        apply_amount(&resources.memory, &layer->limits.memory, memory_bytes, caps);
    }
    return resources;
}

static struct policy_answer ask_layer(const struct policy_layer *layer, const struct lookup *key)
{
    const struct policy_rule *rule = match_rule(match_layer(layer, key));
    return (struct policy_answer){layer, rule, key->agent_kind, rule != NULL};
}

/* The first match among the layers that can grant, except that a deny of chock.zon always wins. */
static struct policy_answer ask_project(const struct policy *policy, const struct lookup *key)
{
    struct policy_answer first = {.agent_kind = key->agent_kind};
    for (size_t index = 0; index < policy->layer_count; index++) {
        const struct policy_layer *layer = policy->layers[index];
        if (policy_layer_kind_caps(layer->kind) ||
            (first.rule != NULL && layer->kind != POLICY_LAYER_PROJECT)) {
            break;
        }
        struct policy_answer answer = ask_layer(layer, key);
        if (answer.rule != NULL && (first.rule == NULL || answer.rule->decision == POLICY_DENY)) {
            first = answer;
        }
    }
    return first;
}

struct fold {
    enum policy_decision decision;
    struct policy_answer narrowest; /* Its agent_kind is NULL until there is one. */
};

static enum policy_decision decision_of(const struct policy_answer *answer)
{
    return answer->rule != NULL ? answer->rule->decision : POLICY_ASK;
}

/* Ranks who would have to act to lift an answer: the organisation is the hardest to reach. */
static int firmness(const struct policy_answer *answer)
{
    if (answer->layer == NULL || !policy_layer_kind_caps(answer->layer->kind)) {
        return 0;
    }
    return POLICY_LAYER_PROMISE + 1 - (int)answer->layer->kind;
}

static void fold_in(struct fold *fold, struct policy_answer answer)
{
    enum policy_decision decision = decision_of(&answer);
    enum policy_decision narrowest = decision_of(&fold->narrowest);
    fold->decision = policy_decision_combine(fold->decision, decision);
    /* A ceiling never grants, so an allow is always put down to the project's answer. */
    if (fold->narrowest.agent_kind == NULL || decision < narrowest ||
        (decision == narrowest && decision != POLICY_ALLOW &&
         firmness(&answer) > firmness(&fold->narrowest))) {
        fold->narrowest = answer;
    }
}

typedef void kind_visitor(const struct policy *policy, const struct lookup *key, void *context);

/* Visits the key, and then the same key for each declared parent that is not visited elsewhere. */
static void visit_lineage(const struct policy *policy, struct lookup key, kind_visitor *visit,
                          void *context)
{
    const struct policy_project *project = policy_project(policy);
    do {
        visit(policy, &key, context);
        const struct policy_agent *agent = policy_project_agent(project, key.agent_kind);
        key.agent_kind = agent != NULL ? agent->parent : NULL;
    } while (key.agent_kind != NULL && !strings_contain(&policy->ancestors, key.agent_kind));
}

static const char *kind_of(const struct policy_key *key)
{
    return key->agent_kind != NULL ? key->agent_kind : POLICY_MAIN_AGENT;
}

static void visit_kinds(const struct policy *policy, const struct policy_key *asked,
                        uint16_t fetch_port, kind_visitor *visit, void *context)
{
    struct lookup key = lookup_of_key(asked, fetch_port);
    key.agent_kind = kind_of(asked);
    visit_lineage(policy, key, visit, context);
    for (size_t index = 0; index < policy->ancestors.count; index++) {
        key.agent_kind = policy->ancestors.items[index];
        if (!text_equal(key.agent_kind, kind_of(asked))) {
            visit_lineage(policy, key, visit, context);
        }
    }
}

static void fold_kind(const struct policy *policy, const struct lookup *key, void *context)
{
    fold_in(context, ask_project(policy, key));
    for (size_t index = 0; index < policy->layer_count; index++) {
        if (policy_layer_kind_caps(policy->layers[index]->kind)) {
            struct policy_answer answer = ask_layer(policy->layers[index], key);
            if (answer.rule != NULL) {
                fold_in(context, answer);
            }
        }
    }
}

struct policy_verdict policy_decide(const struct policy *policy, const struct policy_key *key)
{
    return policy_decide_on_port(policy, key, 0);
}

struct policy_verdict policy_decide_on_port(const struct policy *policy,
                                            const struct policy_key *key, uint16_t fetch_port)
{
    struct fold fold = {.decision = POLICY_ALLOW};
    visit_kinds(policy, key, fetch_port, fold_kind, &fold);
    const struct policy_answer *answer = &fold.narrowest;
    struct policy_verdict verdict = {.decision = fold.decision, .layer = "none"};
    if (!text_equal(answer->agent_kind, kind_of(key))) {
        verdict.ancestor = answer->agent_kind;
    }
    if (answer->rule != NULL) {
        verdict.layer = policy_layer_kind_name(answer->layer->kind);
        verdict.file = answer->layer->name;
        verdict.line = answer->rule->line;
        verdict.reason = answer->rule->reason;
        verdict.source = answer->layer;
        verdict.rule = answer->rule;
    }
    return verdict;
}

struct answers {
    struct policy_answer *items;
    size_t count;
};

static void explain_kind(const struct policy *policy, const struct lookup *key, void *context)
{
    struct answers *answers = context;
    const struct policy_layer *chosen = ask_project(policy, key).layer;
    for (size_t index = 0; index < policy->layer_count; index++) {
        const struct policy_layer *layer = policy->layers[index];
        struct policy_answer answer = ask_layer(layer, key);
        answer.counts = answer.counts && (layer == chosen || policy_layer_kind_caps(layer->kind));
        *ARRAY_PUSH(answers->items, answers->count) = answer;
    }
}

struct policy_answer *policy_explain(const struct policy *policy, const struct policy_key *key,
                                     size_t *count)
{
    return policy_explain_on_port(policy, key, 0, count);
}

struct policy_answer *policy_explain_on_port(const struct policy *policy,
                                             const struct policy_key *key, uint16_t fetch_port,
                                             size_t *count)
{
    struct answers answers = {0};
    visit_kinds(policy, key, fetch_port, explain_kind, &answers);
    *count = answers.count;
    return memory_required(answers.items);
}
