/* A second evaluator of the policy language. It scans every rule, and shares no product code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A decision is the set of things that must say yes. Nothing satisfies IMPOSSIBLE. */
enum {
    NEEDS_REVIEWER = 1,
    NEEDS_PERSON = 2,
    NEEDS_IMPOSSIBLE = 4,
    NEEDS_ALL = 7,
    NO_MATCH = -1,
};

enum { ACTION, TOOL, MODEL, KIND, PART_COUNT };
enum { FLAGS, PROJECT, DEFAULTS, ORG, GROUP, CEILING, PROMISE, LIST_COUNT };
enum { MOST_RULES = 12 };

/* The one provider that the defaults of org.zon may list. */
#define NAIVE_PROVIDERS ".providers = .{.{ .kind = \"aiand\", .base_url = \"https://a.com/v1\" }},"
#define NAIVE_PROVIDER_ACTION "model.endpoint.com.a.443"

/* A rule's action may be "host:HOST". A key's net.fetch ends in ":PORT". */
struct naive_rule {
    const char *parts[PART_COUNT];
    int needs;
};

struct naive_list {
    struct naive_rule rules[MOST_RULES];
    size_t count;
};

struct naive_policy {
    struct naive_list lists[LIST_COUNT];
    const char *ancestor;    /* The kind of the agent that started this one, or NULL. */
    const char *parent_of_b; /* What chock.zon declares for the kind "team.b", or NULL. */
    bool has_provider;
};

/* One list's answer, or NO_MATCH. */
int naive_ask(const struct naive_policy *policy, int list, const char *const key[PART_COUNT]);

int naive_decide(const struct naive_policy *policy, const char *const key[PART_COUNT]);
