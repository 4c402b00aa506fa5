/* Random policies go through the real parser and fold, and are compared with naive.c. */
#include "tests/unit/policy/build.h"
#include "tests/unit/policy/naive.h"

enum { POLICIES = 2000, KEYS_PER_POLICY = 50 };

#define PICK(seed, choices) ((choices)[unit_random((seed), ARRAY_LENGTH(choices))])

static const int needs_of[] = {
    [POLICY_DENY] = NEEDS_ALL,   [POLICY_AGENT_THEN_HUMAN] = NEEDS_REVIEWER | NEEDS_PERSON,
    [POLICY_ASK] = NEEDS_PERSON, [POLICY_AGENT_REVIEW] = NEEDS_REVIEWER,
    [POLICY_ALLOW] = 0,
};

static const char *const decision_of[] = {
    [0] = "allow",          [NEEDS_REVIEWER] = "agent_review",
    [NEEDS_PERSON] = "ask", [NEEDS_REVIEWER | NEEDS_PERSON] = "agent_then_human",
    [NEEDS_ALL] = "deny",
};

static const char *const actions[] = {
    "git",
    "git.push",
    "git.log",
    "gits.log",
    "model.tool.web",
    "net.serve.80",
    "net.connect.com.a.80",
    "net.connect.com.a.443",
    "net.connect.com.a.b.80",
    "net.connect.com.a.80.443",
    "net.connect.localhost.80",
    "model.endpoint.com.a.443",
    "model.endpoint.com.a.b.80",
    "model.endpoint.localhost.80",
};
static const char *const fetches[] = {
    "net.fetch.com.a:443",
    "net.fetch.com.a:80",
    "net.fetch.com.a.b:443",
};
static const char *const action_patterns[] = {
    "git.*",
    "model.*",
    "net.*",
    "net.serve.*",
    "net.connect.*",
    "net.connect.com.a",
    "net.connect.com.a.*",
    "net.connect.com.a.b",
    "net.connect.localhost",
    "net.connect.localhost.*",
    "net.fetch.com.a",
    "net.fetch.com.a.*",
    "model.endpoint.*",
    "model.endpoint.com.a",
    "model.endpoint.com.a.*",
    "host:*",
    "host:*:80",
    "host:a.com",
    "host:a.com:80",
    "host:*.a.com",
    "host:*.a.com:443",
    "host:80.a.com",
    "host:localhost:80",
};
static const char *const names[] = {"main", "team", "team.a", "team.b", "team.a.x"};
static const char *const name_patterns[] = {"team.*", "team.a.*", "main", "team.a", "team.b"};

static void make_list(uint64_t *seed, bool actions_only, struct naive_list *list)
{
    list->count = unit_random(seed, 3) == 0 ? 0 : unit_random(seed, MOST_RULES + 1);
    for (size_t index = 0; index < list->count; index++) {
        struct naive_rule *rule = &list->rules[index];
        *rule = (struct naive_rule){.needs = unit_random(seed, 3) == 0 ? 0 : PICK(seed, needs_of)};
        if (actions_only || unit_random(seed, 8) > 0) {
            rule->parts[ACTION] =
                unit_random(seed, 2) == 0 ? PICK(seed, actions) : PICK(seed, action_patterns);
        }
        for (int part = TOOL; !actions_only && part < PART_COUNT; part++) {
            rule->parts[part] = unit_random(seed, 3) == 0 ? PICK(seed, name_patterns) : NULL;
        }
    }
}

static bool is_short_form(int list)
{
    return list == FLAGS || list == PROMISE;
}

static struct naive_policy make_policy(uint64_t *seed)
{
    struct naive_policy policy = {
        .ancestor = unit_random(seed, 3) == 0 ? PICK(seed, names) : NULL,
        .parent_of_b = unit_random(seed, 2) == 0 ? "main" : NULL,
        .has_provider = unit_random(seed, 2) == 0,
    };
    for (int list = 0; list < LIST_COUNT; list++) {
        make_list(seed, is_short_form(list), &policy.lists[list]);
    }
    return policy;
}

static void shuffle(uint64_t *seed, struct naive_list *list)
{
    for (size_t left = list->count; left > 1; left--) {
        struct naive_rule *other = &list->rules[unit_random(seed, (uint32_t)left)];
        struct naive_rule last = list->rules[left - 1];
        list->rules[left - 1] = *other;
        *other = last;
    }
}

static void write_rule(const struct naive_rule *rule, struct buffer *text)
{
    static const char *const fields[] = {"action", "tool", "model", "agent_kind"};
    buffer_printf(text, ".{ .decision = .%s", decision_of[rule->needs]);
    for (int part = 0; part < PART_COUNT; part++) {
        write_part(text, fields[part], rule->parts[part]);
    }
    buffer_append_text(text, " },\n");
}

static char *write_list(const struct naive_policy *model, int list)
{
    struct buffer text = {0};
    buffer_append_text(&text, is_short_form(list) ? "" : ".rules = .{");
    for (size_t index = 0; index < model->lists[list].count; index++) {
        const struct naive_rule *rule = &model->lists[list].rules[index];
        if (is_short_form(list)) {
            buffer_printf(&text, "%s=%s ", rule->parts[ACTION], decision_of[rule->needs]);
        } else {
            write_rule(rule, &text);
        }
    }
    buffer_append_text(&text, is_short_form(list) ? "" : "}");
    return buffer_steal(&text);
}

static struct policy *build(const struct naive_policy *model)
{
    AUTO_STRINGS struct strings texts = {0};
    for (int list = 0; list < LIST_COUNT; list++) {
        AUTO_FREE char *text = write_list(model, list);
        strings_add(&texts, text);
    }
    AUTO_FREE char *project =
        xasprintf(".policy = .{ %s, .agents = .{ .{ .kind = \"team.b\", .parent = %s } } }",
                  texts.items[PROJECT], model->parent_of_b != NULL ? "\"main\"" : "null");
    AUTO_FREE char *org =
        xasprintf("%s, .defaults = .{ %s %s }", texts.items[ORG],
                  model->has_provider ? NAIVE_PROVIDERS : "", texts.items[DEFAULTS]);
    struct policy *policy = policy_create();
    add_file(policy, POLICY_LAYER_CEILING, texts.items[CEILING]);
    add_file(policy, POLICY_LAYER_PROJECT, project);
    add_rules(policy, POLICY_LAYER_PROMISE, texts.items[PROMISE]);
    add_file(policy, POLICY_LAYER_ORG, org);
    add_rules(policy, POLICY_LAYER_FLAGS, texts.items[FLAGS]);
    add_file(policy, POLICY_LAYER_GROUP, texts.items[GROUP]);
    if (model->ancestor != NULL) {
        policy_add_ancestor(policy, model->ancestor);
    }
    return policy;
}

struct trial {
    const struct naive_policy *model;
    const struct policy *policy;
    const struct policy *shuffled;
    const char *parts[PART_COUNT];
    struct policy_key key;
    uint16_t port;
};

/* Checks a property on every trial. Failures name the seed of the policy. */
static void for_all(bool (*holds)(const struct trial *trial))
{
    size_t seen[ARRAY_LENGTH(needs_of)] = {0};
    for (uint64_t start = 1; start <= POLICIES; start++) {
        uint64_t seed = start * 0x9E3779B97F4A7C15U;
        struct naive_policy model = make_policy(&seed);
        AUTO_POLICY struct policy *policy = build(&model);
        for (int list = 0; list < LIST_COUNT; list++) {
            shuffle(&seed, &model.lists[list]);
        }
        AUTO_POLICY struct policy *shuffled = build(&model);
        for (int round = 0; round < KEYS_PER_POLICY; round++) {
            const char *spelt = round % 5 == 0 ? PICK(&seed, fetches) : PICK(&seed, actions);
            AUTO_FREE char *action = xstrndup(spelt, strcspn(spelt, ":"));
            uint16_t port = text_ends_with(spelt, ":80") ? 80 : 0;
            struct policy_key key = {.action = action};
            key.tool = unit_random(&seed, 4) > 0 ? PICK(&seed, names) : NULL;
            key.model = unit_random(&seed, 4) > 0 ? PICK(&seed, names) : NULL;
            key.agent_kind = PICK(&seed, names);
            struct trial trial = {
                &model, policy, shuffled, {spelt, key.tool, key.model, key.agent_kind}, key, port,
            };
            if (!holds(&trial)) {
                fail_msg("seed %d, key %d: %s", (int)start, round, spelt);
            }
            seen[policy_decide(policy, &key).decision]++;
        }
    }
    for (size_t index = 0; index < ARRAY_LENGTH(seen); index++) {
        assert_true(seen[index] > POLICIES * KEYS_PER_POLICY / 100);
    }
}

static int needs_under(const struct policy *policy, const struct trial *trial)
{
    return needs_of[policy_decide_on_port(policy, &trial->key, trial->port).decision];
}

static bool equals_naive(const struct trial *trial)
{
    return needs_under(trial->policy, trial) == naive_decide(trial->model, trial->parts);
}

static bool is_under_every_ceiling(const struct trial *trial)
{
    for (int list = ORG; list < LIST_COUNT; list++) {
        int cap = naive_ask(trial->model, list, trial->parts);
        if (cap != NO_MATCH && (needs_under(trial->policy, trial) & cap) != cap) {
            return false;
        }
    }
    return true;
}

static bool ignores_order(const struct trial *trial)
{
    return needs_under(trial->policy, trial) == needs_under(trial->shuffled, trial);
}

TEST(the_fold_equals_the_naive_evaluator)
{
    for_all(equals_naive);
}

TEST(no_project_file_or_flag_raises_a_decision_above_a_ceiling)
{
    for_all(is_under_every_ceiling);
}

TEST(the_order_of_rules_never_matters)
{
    for_all(ignores_order);
}
