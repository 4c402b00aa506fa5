#include "tests/unit/policy/naive.h"

#include <stdbool.h>
#include <string.h>

enum { EXACT = 99, HOST_ONLY = 98 };

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_number(const char *text)
{
    return *text != '\0' && text[strspn(text, "0123456789")] == '\0';
}

/* 0 for an absent part, the number of labels for a pattern, and NO_MATCH if it does not match. */
static int score_part(const char *part, const char *name)
{
    if (part == NULL) {
        return 0;
    }
    if (name == NULL) {
        return NO_MATCH;
    }
    if (strcmp(part, name) == 0) {
        return EXACT;
    }
    size_t length = strlen(part);
    if (part[length - 1] == '*') {
        int labels = 0;
        for (size_t index = 0; index < length; index++) {
            labels += part[index] == '.';
        }
        return strncmp(part, name, length - 1) == 0 ? labels : NO_MATCH;
    }
    bool is_host = starts_with(part, "net.connect.") && !is_number(strrchr(part, '.') + 1);
    return is_host && starts_with(name, part) && name[length] == '.' && is_number(name + length + 1)
               ? HOST_ONLY
               : NO_MATCH;
}

static bool is_barred_grant(int list, const struct naive_rule *rule, const char *action)
{
    if (list >= ORG || (rule->needs & NEEDS_PERSON) != 0) {
        return false;
    }
    bool exact = score_part(rule->parts[ACTION], action) == EXACT;
    if (starts_with(action, "net.connect.localhost.")) {
        return !exact || list == DEFAULTS;
    }
    return starts_with(action, "net.serve.") && !exact;
}

int naive_ask(const struct naive_policy *policy, int list, const char *const key[PART_COUNT])
{
    long best_score = -1;
    int best_needs = NO_MATCH;
    for (size_t index = 0; index < policy->lists[list].count; index++) {
        const struct naive_rule *rule = &policy->lists[list].rules[index];
        long score = is_barred_grant(list, rule, key[ACTION]) ? -1 : 0;
        for (int part = 0; part < PART_COUNT && score >= 0; part++) {
            int points = score_part(rule->parts[part], key[part]);
            score = points == NO_MATCH ? -1 : score * 100 + points;
        }
        if (score > best_score || (score >= 0 && score == best_score && rule->needs > best_needs)) {
            best_score = score;
            best_needs = rule->needs;
        }
    }
    return best_needs;
}

static int project_answer(const struct naive_policy *policy, const char *const key[PART_COUNT])
{
    if (naive_ask(policy, PROJECT, key) == NEEDS_ALL) {
        return NEEDS_ALL;
    }
    for (int list = FLAGS; list <= DEFAULTS; list++) {
        if (naive_ask(policy, list, key) != NO_MATCH) {
            return naive_ask(policy, list, key);
        }
    }
    if (starts_with(key[ACTION], "model.tool.")) {
        return NEEDS_ALL;
    }
    bool is_plain_git = starts_with(key[ACTION], "git.") && strcmp(key[ACTION], "git.push") != 0;
    bool is_plain_work =
        starts_with(key[ACTION], "call.") || starts_with(key[ACTION], "exec.path.");
    return is_plain_git || is_plain_work ? 0 : NEEDS_PERSON;
}

static int decide_as(const struct naive_policy *policy, const char *const asked[PART_COUNT],
                     const char *kind)
{
    if (kind == NULL) {
        return 0;
    }
    const char *key[PART_COUNT] = {asked[ACTION], asked[TOOL], asked[MODEL], kind};
    int needs = project_answer(policy, key);
    for (int list = ORG; list < LIST_COUNT; list++) {
        int answer = naive_ask(policy, list, key);
        needs |= answer != NO_MATCH ? answer : 0;
    }
    return needs | (strcmp(kind, "team.b") == 0 ? decide_as(policy, key, policy->parent_of_b) : 0);
}

int naive_decide(const struct naive_policy *policy, const char *const key[PART_COUNT])
{
    return decide_as(policy, key, key[KIND]) | decide_as(policy, key, policy->ancestor);
}
