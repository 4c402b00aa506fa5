/* bench-decide RULES: prints the seconds that one decision takes with so many rules a layer. */
#include "common/base/text.h"
#include "common/policy/policy.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { KEYS = 8192, DECISIONS = 200000 };

/* Programs, hosts, patterns and tools in turn, as the action of a rule or of a key under it. */
static char *action_at(unsigned number, bool for_rule)
{
    switch (number % 4) {
    case 0:
        return xasprintf("exec.path.program%u", number);
    case 1:
        return xasprintf("net.connect.com.example.host%u%s", number, for_rule ? "" : ".443");
    case 2:
        return xasprintf("net.connect.org.site%u.%s", number, for_rule ? "*" : "www.443");
    default:
        return xasprintf("mcp.server%u.tool.search", number);
    }
}

static int add_layer(struct policy *policy, enum policy_layer_kind kind, unsigned rules,
                     struct error *error)
{
    bool is_project = kind == POLICY_LAYER_PROJECT;
    AUTO_BUFFER struct buffer text = {0};
    buffer_append_text(&text, is_project ? ".{ .policy = .{ .rules = .{" : ".{ .rules = .{");
    for (unsigned number = 0; number < rules; number++) {
        AUTO_FREE char *action = action_at(number, true);
        buffer_printf(&text, ".{ .action = \"%s\", .decision = .%s%s },\n", action,
                      number % 7 == 0 ? "deny" : "allow",
                      number % 5 == 0 ? ", .tool = \"run_command\"" : "");
    }
    buffer_append_text(&text, is_project ? "} } }" : "} }");
    return policy_add_text(policy, kind, "bench.zon", text.data, text.length, error);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* The keys are spread over all the rules, and half of them match none. Returns how many did. */
static unsigned decide(const struct policy *policy, unsigned rules, double *seconds)
{
    AUTO_STRINGS struct strings actions = {0};
    for (unsigned index = 0; index < KEYS; index++) {
        AUTO_FREE char *action = action_at(index * 7919 % (2 * rules), false);
        strings_add(&actions, action);
    }
    unsigned matched = 0;
    double began = now();
    for (unsigned index = 0; index < DECISIONS; index++) {
        struct policy_key key = {actions.items[index % KEYS], POLICY_COMMAND_TOOL, "model", NULL};
        matched += text_equal(policy_decide(policy, &key).file, "bench.zon");
    }
    *seconds = (now() - began) / DECISIONS;
    return matched;
}

int main(int argc, char **argv)
{
    static const enum policy_layer_kind kinds[] = {POLICY_LAYER_ORG, POLICY_LAYER_GROUP,
                                                   POLICY_LAYER_CEILING, POLICY_LAYER_PROJECT};
    unsigned rules = argc == 2 ? (unsigned)strtoul(argv[1], NULL, 10) : 0;
    if (rules == 0) {
        fputs("usage: bench-decide RULES\n", stderr);
        return 2;
    }
    struct error error = {0};
    AUTO_POLICY struct policy *policy = policy_create();
    for (size_t index = 0; index < ARRAY_LENGTH(kinds); index++) {
        if (add_layer(policy, kinds[index], rules, &error) < 0) {
            fprintf(stderr, "%s\n", error.message);
            return 1;
        }
    }
    double seconds = 0;
    if (decide(policy, rules, &seconds) < DECISIONS / 3) {
        fputs("too few keys matched a rule\n", stderr);
        return 1;
    }
    printf("%g\n", seconds);
    return 0;
}
