#include "common/policy/verdict.h"
#include "tests/unit/policy/build.h"

#include <time.h>

static const struct fold_case {
    const char *action;
    const char *expected;
    const char *project;
    const char *org;
    const char *flags;
    const char *defaults;
} fold_cases[] = {
    {"git.log", "allow shipped", .org = "git.*=allow"},
    {"git.push", "ask shipped", .org = "git.*=allow"},
    {"git.push", "allow project", .project = "git.*=allow"},
    {"model.tool.web", "deny shipped", .project = "git.*=allow"},
    {"a.b", "ask none", .project = "a.b.*=allow"},
    {"a.b", "ask none", .org = "a.b=allow"},
    {"a.b.c", "allow project", .project = "a.*=deny a.b.*=allow"},
    {"a.b", "ask project", .project = "a.b=agent_review a.b=ask a.b=allow"},
    {"a.b", "allow flags", .project = "a.b=ask", .flags = "a.*=allow"},
    {"a.b", "deny project", .project = "a.*=deny", .flags = "a.b=allow"},
    {"a.b", "allow project", .project = "a.*=allow", .defaults = "a.b=deny"},
    {"git.push", "allow defaults", .defaults = "git.*=allow"},
    {"a.b", "deny org", .project = "a.b=deny", .org = "a.*=deny"},
    {"a.b", "agent_then_human org", .project = "a.b=agent_review", .org = "a.b=ask"},
    {"net.connect.com.a.22", "allow project",
     .project = "net.connect.com.a=allow net.connect.com.a.*=deny"},
    {"net.connect.com.a.22", "deny project",
     .project = "net.connect.com.a=allow net.connect.com.a.22=deny"},
    {"net.connect.com.a.b.22", "ask none", .project = "net.connect.com.a=allow"},
    {"net.connect.com.a.443.22", "ask none", .project = "net.connect.com.a.443=allow"},
    {"net.connect.localhost.80", "ask none", .project = "net.*=allow net.connect.localhost=allow"},
    {"net.connect.localhost.80", "ask none", .defaults = "net.connect.localhost.80=allow"},
    {"net.connect.localhost.80", "deny project", .project = "net.*=deny"},
    {"net.connect.localhost.80", "allow project", .project = "net.connect.localhost.80=allow",
     .org = "net.*=deny net.connect.*=allow", .flags = "net.*=allow"},
    {"net.serve.80", "ask none", .project = "net.serve.*=allow"},
};

TEST(layers_fold_as_documented)
{
    for (size_t index = 0; index < ARRAY_LENGTH(fold_cases); index++) {
        const struct fold_case *each = &fold_cases[index];
        AUTO_POLICY struct policy *policy = policy_create();
        add_rules(policy, POLICY_LAYER_ORG, each->org);
        add_rules(policy, POLICY_LAYER_PROJECT, each->project);
        add_rules(policy, POLICY_LAYER_DEFAULTS, each->defaults);
        add_rules(policy, POLICY_LAYER_FLAGS, each->flags);
        struct policy_key key = {.action = each->action};
        struct policy_verdict verdict = policy_decide(policy, &key);
        AUTO_FREE char *got =
            xasprintf("%s %s", policy_decision_name(verdict.decision), verdict.layer);
        if (strcmp(got, each->expected) != 0) {
            fail_msg("case %zu, %s: %s, not %s", index, each->action, got, each->expected);
        }
    }
}

static void assert_refusal(const struct policy *policy, const char *action, const char *kind,
                           const char *expected)
{
    struct policy_key key = {.action = action, .agent_kind = kind};
    struct policy_verdict verdict = policy_decide(policy, &key);
    AUTO_FREE char *text = policy_verdict_refusal(&verdict, action);
    assert_string_equal(text, expected);
}

TEST(refusals_say_who_can_change_them)
{
    AUTO_POLICY struct policy *policy = policy_create();
    add_file(
        policy, POLICY_LAYER_PROJECT,
        ".policy = .{ .agents = .{ .{ .kind = \"tester\", .parent = \"main\" } }, .rules = .{\n"
        ".{ .action = \"git.log\", .agent_kind = \"main\", .decision = .deny } } }");
    add_file(policy, POLICY_LAYER_GROUP,
             ".rules = .{ .{ .action = \"net.*\", .decision = .deny, .reason = \"Not\\nhere\" } }");
    assert_refusal(policy, "net.fetch.a", NULL,
                   "net.fetch.a is denied by the rule for net.* (group:1): Not here. Only the "
                   "organisation can change this.");
    assert_refusal(policy, "git.log", "tester",
                   "git.log is denied by the rule for git.log, agent kind main (project:2) for the "
                   "ancestor agent main. The project can change that rule.");
    assert_refusal(policy, "workspace.apply", NULL,
                   "workspace.apply needs a person's approval, because no rule grants it. The "
                   "project can change this with a rule in chock.zon.");
}

TEST(a_copy_narrows_alone_and_outlives_the_original)
{
    struct policy_key key = {.action = "git.log"};
    struct policy *parent = policy_create();
    add_rules(parent, POLICY_LAYER_PROJECT, "git.log=ask");
    AUTO_POLICY struct policy *child = policy_copy(parent);
    add_rules(child, POLICY_LAYER_PROMISE, "git.*=agent_review");
    assert_int_equal(policy_decide(parent, &key).decision, POLICY_ASK);
    policy_release(&parent);
    assert_int_equal(policy_decide(child, &key).decision, POLICY_AGENT_THEN_HUMAN);
}

TEST(a_later_release_cannot_widen_through_its_defaults)
{
    struct policy_key key = {.action = "git.push"};
    AUTO_POLICY struct policy *policy = policy_create();
    add_file(policy, POLICY_LAYER_ORG, "");
    add_file(policy, POLICY_LAYER_ORG, ".defaults = .{ .rules = .{ .{ .decision = .allow } } }");
    assert_int_equal(policy_decide(policy, &key).decision, POLICY_ASK);
}

/* Half of the rules share one action, which an index on actions alone would scan. */
static struct policy *policy_of_size(int count)
{
    AUTO_BUFFER struct buffer rules = {0};
    for (int index = 0; index < count / 2; index++) {
        buffer_printf(&rules,
                      ".{ .action = \"net.connect.com.h%d.*\", .decision = .allow },"
                      ".{ .action = \"net.*\", .tool = \"t%d\", .decision = .deny },",
                      index, index);
    }
    AUTO_FREE char *ceiling = xasprintf(".rules = .{ %s }", rules.data);
    AUTO_FREE char *project = xasprintf(".policy = .{ %s }", ceiling);
    struct policy *policy = policy_create();
    add_file(policy, POLICY_LAYER_PROJECT, project);
    add_file(policy, POLICY_LAYER_ORG, ceiling);
    return policy;
}

static clock_t time_decisions(const struct policy *policy, const struct strings *actions)
{
    size_t denied = 0;
    clock_t start = clock();
    for (size_t index = 0; index < actions->count; index++) {
        struct policy_key key = {.action = actions->items[index], .tool = "t7"};
        denied += policy_decide(policy, &key).decision == POLICY_DENY;
    }
    assert_in_range(denied, 1, actions->count - 1);
    return clock() - start;
}

TEST(the_most_rules_cost_at_most_three_times_as_much_as_forty)
{
    AUTO_POLICY struct policy *small = policy_of_size(40);
    AUTO_POLICY struct policy *large = policy_of_size(POLICY_MAX_RULES);
    AUTO_STRINGS struct strings actions = {0};
    for (int index = 0; index < POLICY_MAX_RULES; index++) {
        strings_addf(&actions, "net.connect.com.h%d.www.443", index);
    }
    clock_t best[2] = {0};
    for (int round = 0; round < 30; round++) {
        clock_t taken = time_decisions(round % 2 == 0 ? small : large, &actions);
        best[round % 2] = round < 2 || taken < best[round % 2] ? taken : best[round % 2];
    }
    print_message("4,096 decisions: %ld us under 40 rules a layer, %ld us under 4,096\n",
                  (long)best[0], (long)best[1]);
    assert_true(best[1] <= 3 * best[0]);
}
