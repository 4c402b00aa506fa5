#include "policyd/console/ceiling.h"

#include "common/policy/action.h"
#include "common/policy/lint.h"
#include "common/policy/verdict.h"
#include "policyd/console/release.h"

/* org.zon, and what binds a device whose only group is the parameter "group", if that is given. */
static int choose_ceilings(struct request *request, const struct tuf_release *release,
                           struct tuf_ceilings *chosen, struct error *error)
{
    const char *group = json_string(request->query, "group");
    tuf_ceilings_add(chosen, TUF_ORG_CEILING, release->ceilings.items[0].text);
    if (group == NULL) {
        return 0;
    }
    if (tuf_check_group(group, error) < 0) {
        return request_refuse(request, 400);
    }
    AUTO_FREE char *name = tuf_group_ceiling(group);
    const struct tuf_ceiling *ceiling = tuf_ceilings_find(&release->ceilings, name);
    if (ceiling == NULL) {
        ceiling = tuf_ceilings_find(&release->ceilings, TUF_DEFAULT_CEILING);
    }
    if (ceiling != NULL) {
        tuf_ceilings_add(chosen, ceiling->name, ceiling->text);
    }
    return 0;
}

static void add_rule(cJSON *rules, const struct policy_layer *layer, const struct policy_rule *rule)
{
    cJSON *item = json_push(rules, json_object());
    json_set_string(item, "layer", policy_layer_kind_name(layer->kind));
    json_set_string(item, "file", layer->name);
    json_set_integer(item, "line", (int64_t)rule->line);
    json_set_string(item, "action", rule->action);
    json_set_string(item, "host", rule->host);
    json_set_string(item, "program", rule->program);
    json_set_string(item, "tool", rule->tool);
    json_set_string(item, "model", rule->model);
    json_set_string(item, "agent_kind", rule->agent_kind);
    json_set_string(item, "decision", policy_decision_name(rule->decision));
    json_set_string(item, "reason", rule->reason);
}

/* A size and a share have no order until there is a machine, so each ceiling's is listed. */
static void add_limit(cJSON *limits, const struct policy_amount *amount)
{
    if (amount->absolute != 0 || amount->percent != 0) {
        cJSON *item = json_push(limits, json_object());
        json_set_integer(item, "absolute", (int64_t)amount->absolute);
        json_set_number(item, "percent", amount->percent);
    }
}

static void lower_cap(cJSON *object, const char *key, int64_t cap)
{
    if (cap != POLICY_UNSTATED && cap < json_integer(object, key, INT64_MAX)) {
        json_set_integer(object, key, cap);
    }
}

static void describe_settings(const struct policy *policy, cJSON *object)
{
    const struct policy_settings *settings = policy_settings(policy);
    json_set_number(object, "max_cost", settings->budget.max_cost);
    json_set_string(object, "currency", settings->budget.currency);
    json_set_strings(object, "deny_read", &settings->deny_read);
    json_set_strings(object, "deny_write", &settings->deny_write);
    json_set_string(object, "ship", policy_ship_names[settings->ship]);
    json_set_string(object, "seal", policy_seal_names[settings->seal]);
    json_set_integer(object, "max_offline_ms", settings->max_offline_ms);
    json_set_integer(object, "min_landlock_abi", settings->min_landlock_abi);
    cJSON *sinks = json_set(object, "sinks", json_array());
    for (size_t index = 0; index < settings->sink_count; index++) {
        json_push_string(sinks, settings->sinks[index].path);
    }
    cJSON *memory = json_set(object, "memory", json_array());
    cJSON *processes = json_set(object, "processes", json_array());
    for (size_t index = 0; index < policy_layer_count(policy); index++) {
        const struct policy_layer *layer = policy_layer_at(policy, index);
        if (policy_layer_kind_caps(layer->kind)) {
            add_limit(memory, &layer->limits.memory);
            add_limit(processes, &layer->limits.processes);
            lower_cap(object, "max_depth", layer->settings.max_depth);
            lower_cap(object, "max_width", layer->settings.max_width);
        }
    }
}

/* A publisher may know a newer language than the server does. The texts are shown either way. */
static void describe_policy(const struct tuf_ceilings *ceilings, cJSON *answer)
{
    AUTO_POLICY struct policy *policy = NULL;
    struct error unreadable = {0};
    cJSON *rules = json_set(answer, "rules", json_array());
    if (tuf_ceilings_policy(ceilings, &policy, &unreadable) < 0) {
        json_set_string(answer, "unreadable", unreadable.message);
        return;
    }
    describe_settings(policy, json_set(answer, "settings", json_object()));
    for (size_t index = 0; index < policy_layer_count(policy); index++) {
        const struct policy_layer *layer = policy_layer_at(policy, index);
        size_t count = layer->kind != POLICY_LAYER_SHIPPED ? layer->rule_count : 0;
        for (size_t rule = 0; rule < count; rule++) {
            add_rule(rules, layer, &layer->rules[rule]);
        }
    }
}

int handle_ceiling(struct request *request, struct error *error)
{
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    AUTO_TUF_CEILINGS struct tuf_ceilings chosen = {0};
    if (release_load_requested(request, &release, error) < 0 ||
        choose_ceilings(request, &release, &chosen, error) < 0) {
        return -1;
    }
    cJSON *answer = request_answer(request);
    json_set_integer(answer, "release", release.targets.version);
    tuf_set_time(answer, "expires", release.targets.expires_ms);
    cJSON *groups = json_set(answer, "groups", json_array());
    for (size_t index = 1; index < release.ceilings.count; index++) {
        AUTO_FREE char *group = tuf_ceiling_group(release.ceilings.items[index].name);
        json_push_string(groups, group);
    }
    cJSON *files = json_set(answer, "files", json_array());
    for (size_t index = 0; index < chosen.count; index++) {
        cJSON *file = json_push(files, json_object());
        json_set_string(file, "name", chosen.items[index].name);
        json_set_string(file, "sha256", chosen.items[index].sha256);
        json_set_string(file, "text", chosen.items[index].text);
    }
    describe_policy(&chosen, answer);
    return 0;
}

static int read_key(struct request *request, struct policy_key *key, struct error *error)
{
    static const char *const parts[] = {"action", "tool", "model", "agent_kind"};
    const char **values[] = {&key->action, &key->tool, &key->model, &key->agent_kind};
    for (size_t index = 0; index < ARRAY_LENGTH(parts); index++) {
        *values[index] = json_string(request->query, parts[index]);
        if (*values[index] != NULL && action_check_name(*values[index], error) < 0) {
            error_wrap(error, "the %s", parts[index]);
            return request_refuse(request, 400);
        }
    }
    return key->action != NULL ? 0 : request_fail(request, 400, error, "give an action");
}

/* "at_most" is what the ceilings alone add up to, and so the most that a project could grant. */
static void explain(const struct policy *policy, const struct policy_key *key, cJSON *answer)
{
    size_t count = 0;
    AUTO_FREE struct policy_answer *answers = policy_explain(policy, key, &count);
    enum policy_decision at_most = POLICY_ALLOW;
    cJSON *rules = json_set(answer, "rules", json_array());
    for (size_t index = 0; index < count; index++) {
        const struct policy_answer *each = &answers[index];
        if (each->counts) {
            add_rule(rules, each->layer, each->rule);
        }
        if (each->counts && policy_layer_kind_caps(each->layer->kind)) {
            at_most = policy_decision_combine(at_most, each->rule->decision);
        }
    }
    json_set_string(answer, "at_most", policy_decision_name(at_most));
}

int handle_decision(struct request *request, struct error *error)
{
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    AUTO_TUF_CEILINGS struct tuf_ceilings chosen = {0};
    AUTO_POLICY struct policy *policy = NULL;
    struct policy_key key = {0};
    if (read_key(request, &key, error) < 0 ||
        release_load_requested(request, &release, error) < 0 ||
        choose_ceilings(request, &release, &chosen, error) < 0) {
        return -1;
    }
    if (tuf_ceilings_policy(&chosen, &policy, error) < 0) {
        error_wrap(error, "this server cannot read the ceiling");
        return request_refuse(request, 409);
    }
    struct policy_verdict verdict = policy_decide(policy, &key);
    AUTO_FREE char *oddity = policy_lint_action(key.action);
    cJSON *answer = request_answer(request);
    policy_verdict_to_json(&verdict, answer);
    json_set_string(answer, "oddity", oddity);
    explain(policy, &key, answer);
    return 0;
}
