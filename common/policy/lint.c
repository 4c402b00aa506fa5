#include "common/policy/lint.h"

#include "common/base/text.h"
#include "common/policy/action.h"
#include "common/policy/verdict.h"

#include <string.h>

/*
 * Every action that Chock asks. NAME is any one label, PORT is a port, and PATH and HOST are one or
 * more labels and come last. A HOST may end in a port.
 */
static const char *const shapes[] = {
    "call.read_file",
    "call.list_directory",
    "call.glob",
    "call.grep",
    "call.write_file",
    "call.edit_file",
    "call.read_output",
    "call.stop_command",
    "call.ask_user",
    "call.restrict_self",
    "call.spawn_agent",
    "exec.path.NAME",
    "exec.workspace.PATH",
    "git.NAME",
    "net.connect.HOST",
    "net.serve.PORT",
    "net.fetch.HOST",
    "mcp.NAME.tool.NAME",
    "mcp.NAME.network",
    "secret.use.NAME",
    "provider.NAME",
    "provider.NAME.NAME",
    "model.endpoint.HOST",
    "model.tool.NAME",
    "workspace.apply",
    "workspace.integrate",
    "sandbox.jit",
    "sandbox.ptrace",
    "sandbox.clipboard",
    "sandbox.clipboard_read",
    "sandbox.terminal_files",
    "sandbox.read_paths",
    "sandbox.pass_env",
    NULL,
};

static bool label_is(const char *text, const char *label)
{
    size_t length = strcspn(text, ".");
    return strcspn(label, ".") == length && strncmp(text, label, length) == 0;
}

static bool is_host(const char *labels)
{
    return labels[strspn(labels, "abcdefghijklmnopqrstuvwxyz0123456789-_:.*")] == '\0';
}

static bool fits_shape(const char *pattern, const char *shape)
{
    for (const char *label = pattern;; label++, shape++) {
        if (text_equal(label, "*") || text_equal(shape, "PATH")) {
            return true;
        }
        if (text_equal(shape, "HOST")) {
            return is_host(label);
        }
        if (text_equal(shape, "PORT")) {
            return strchr(label, '.') == NULL && action_port(pattern) != 0;
        }
        if (!label_is(shape, "NAME") && !label_is(shape, label)) {
            return false;
        }
        label = strchrnul(label, '.');
        shape = strchrnul(shape, '.');
        if (*label == '\0' || *shape == '\0') {
            return *label == *shape;
        }
    }
}

static bool is_asked(const char *pattern)
{
    for (const char *const *shape = shapes; *shape != NULL; shape++) {
        if (fits_shape(pattern, *shape)) {
            return true;
        }
    }
    return false;
}

/* What follows the prefix of an action that names a host, or NULL. */
static const char *host_part(const char *pattern)
{
    if (!action_has_host_and_port(pattern) && !text_starts_with(pattern, "net.fetch.")) {
        return NULL;
    }
    return strchr(strchr(pattern, '.') + 1, '.') + 1;
}

static bool is_common_ending(const char *label)
{
    return label_is(label, "com") || label_is(label, "org") || label_is(label, "net") ||
           label_is(label, "io");
}

/* Whether a host reads like example.com.443, and not like com.example.443 or uk.org.example. */
static bool looks_forwards(const char *host)
{
    AUTO_STRINGS struct strings labels = {0};
    strings_split(&labels, host, strlen(host), '.');
    size_t count = labels.count - (action_port(host) != 0 || text_ends_with(host, "*") ? 1 : 0);
    return count > 1 && is_common_ending(labels.items[count - 1]) && !is_common_ending(host) &&
           strlen(labels.items[0]) > 2;
}

/* A spelling of the pattern that is asked, or NULL. */
static char *respell(const char *pattern)
{
    AUTO_FREE char *below = xasprintf("%s.*", pattern);
    if (strchr(pattern, '*') == NULL && is_asked(below)) {
        return STEAL(below);
    }
    const char *near = text_suggest(pattern, shapes);
    if (near != NULL && strpbrk(near, "NPH") == NULL) {
        return xstrdup(near);
    }
    const char *dot = strrchr(pattern, '.');
    if (dot == NULL || dot[1] == '*') {
        return NULL;
    }
    AUTO_FREE char *joined = xasprintf("%.*s%%2E%s", (int)(dot - pattern), pattern, dot + 1);
    return is_asked(joined) ? STEAL(joined) : NULL;
}

char *policy_lint_action(const char *pattern)
{
    const char *host = host_part(pattern);
    if (host != NULL) {
        bool fits = is_host(host) && !looks_forwards(host);
        return fits ? NULL
                    : xstrdup("a host is written last label first and in lower case, so that "
                              "git.example.com is com.example.git");
    }
    if (is_asked(pattern)) {
        return NULL;
    }
    AUTO_FREE char *better = respell(pattern);
    return better != NULL ? xasprintf("Chock never asks that. Did you mean %s?", better)
                          : xstrdup("Chock never asks that");
}

static void remark_on(const struct policy_layer *layer, const struct policy_rule *rule,
                      const char *remark, struct strings *remarks)
{
    if (rule->line > 0) {
        strings_addf(remarks, "%s:%zu:%zu: %s", layer->name, rule->line, rule->column, remark);
    } else {
        strings_addf(remarks, "%s: %s", layer->name, remark);
    }
}

/* Whether the rule tries to grant a local port without naming it. */
static bool grants_no_port(const struct policy_layer *layer, const struct policy_rule *rule)
{
    return !policy_layer_kind_caps(layer->kind) && rule->decision > POLICY_ASK &&
           action_port(rule->action) == 0 &&
           (text_equal(rule->action, "net.connect.localhost") ||
            text_starts_with(rule->action, "net.connect.localhost.") ||
            text_starts_with(rule->action, "net.serve."));
}

void policy_lint_layer(const struct policy_layer *layer, struct strings *remarks)
{
    for (size_t index = 0; index < layer->rule_count; index++) {
        const struct policy_rule *rule = &layer->rules[index];
        if (rule->action == NULL) {
            continue;
        }
        AUTO_FREE char *why = policy_lint_action(rule->action);
        if (why == NULL && grants_no_port(layer, rule)) {
            why = xstrdup("a local port is granted only by its number");
        }
        if (why != NULL) {
            AUTO_FREE char *remark = xasprintf("%s matches nothing: %s", rule->action, why);
            remark_on(layer, rule, remark, remarks);
        }
    }
}

static void lint_overruled_rule(const struct policy *policy, const struct policy_layer *layer,
                                const struct policy_rule *rule, struct strings *remarks)
{
    /* As a key, "a.*" stands for a name below "a" that no more specific rule mentions. */
    struct policy_key key = {rule->action, rule->tool, rule->model, rule->agent_kind};
    struct policy_verdict verdict = policy_decide(policy, &key);
    if (verdict.source == NULL || verdict.source == layer || verdict.decision >= rule->decision) {
        return;
    }
    AUTO_FREE char *place = policy_rule_place(verdict.source, verdict.rule);
    AUTO_FREE char *remark = xasprintf("%s says %s, but %s narrows it to %s", rule->action,
                                       policy_decision_name(rule->decision), place,
                                       policy_decision_name(verdict.decision));
    remark_on(layer, rule, remark, remarks);
}

void policy_lint_overruled(const struct policy *policy, struct strings *remarks)
{
    for (size_t position = 0; position < policy_layer_count(policy); position++) {
        const struct policy_layer *layer = policy_layer_at(policy, position);
        for (size_t index = 0; layer->kind <= POLICY_LAYER_PROJECT && index < layer->rule_count;
             index++) {
            if (layer->rules[index].action != NULL) {
                lint_overruled_rule(policy, layer, &layer->rules[index], remarks);
            }
        }
    }
}
