#include "common/policy/region.h"

#include "common/base/text.h"
#include "common/policy/action.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_PORT = 443, SPARE_PORTS = 8000 };

void vocabulary_add(struct vocabulary *vocabulary, const struct policy_layer *layer)
{
    for (size_t index = 0; layer != NULL && index < layer->rule_count; index++) {
        const struct policy_rule *rule = &layer->rules[index];
        const char *parts[] = {rule->action, rule->tool, rule->model, rule->agent_kind};
        for (size_t part = 0; part < REGION_PARTS; part++) {
            if (parts[part] != NULL) {
                strings_add(&vocabulary->names, parts[part]);
            }
        }
    }
}

void vocabulary_close(struct vocabulary *vocabulary)
{
    AUTO_STRINGS struct strings labels = {0};
    for (size_t index = 0; index < vocabulary->names.count; index++) {
        const char *name = vocabulary->names.items[index];
        if (strstr(name, "other") != NULL) {
            strings_split(&labels, name, strlen(name), '.');
        }
    }
    strings_sort(&labels);
    strings_sort(&vocabulary->names);
    vocabulary->unused_label = xstrdup("other");
    for (size_t number = 2; strings_search(&labels, vocabulary->unused_label); number++) {
        free(vocabulary->unused_label);
        vocabulary->unused_label = xasprintf("other%zu", number);
    }
}

void vocabulary_finish(struct vocabulary *vocabulary)
{
    strings_finish(&vocabulary->names);
    free(STEAL(vocabulary->unused_label));
}

/* The lists that are compared hold far fewer rules than there are ports. */
static char *add_unused_port(const struct vocabulary *vocabulary, const char *prefix)
{
    char *action = xasprintf("%s.%d", prefix, USUAL_PORT);
    for (int port = SPARE_PORTS; strings_search(&vocabulary->names, action); port++) {
        free(action);
        action = xasprintf("%s.%d", prefix, port);
    }
    return action;
}

static char *typical_below(const struct span *span, bool is_action,
                           const struct vocabulary *vocabulary)
{
    if (is_action && text_equal(span->text, "net.serve.*")) {
        return add_unused_port(vocabulary, "net.serve");
    }
    AUTO_FREE char *name =
        xasprintf("%.*s.%s", (int)span->length, span->text, vocabulary->unused_label);
    return is_action && action_has_host_and_port(name) ? add_unused_port(vocabulary, name)
                                                       : STEAL(name);
}

static struct span make_span(const char *text, size_t part, const struct vocabulary *vocabulary)
{
    if (text == NULL) {
        bool may_be_absent = part == REGION_TOOL || part == REGION_MODEL;
        return (struct span){.typical = may_be_absent ? NULL : xstrdup(vocabulary->unused_label)};
    }
    bool is_action = part == REGION_ACTION;
    struct span span = {.kind = SPAN_NAME, .text = text, .length = strlen(text)};
    if (text_ends_with(text, ".*")) {
        span.kind = SPAN_BELOW;
        span.length -= 2;
        span.typical = typical_below(&span, is_action, vocabulary);
    } else if (is_action && action_has_host_and_port(text) && action_port(text) == 0) {
        span.kind = SPAN_HOST;
        span.typical = add_unused_port(vocabulary, text);
    } else {
        span.host_length = is_action ? action_host_length(text) : 0;
        span.typical = xstrdup(text);
    }
    return span;
}

struct region region_of_rule(const struct policy_rule *rule, const struct vocabulary *vocabulary,
                             struct span spans[REGION_PARTS])
{
    const char *parts[] = {rule->action, rule->tool, rule->model, rule->agent_kind};
    struct region region;
    for (size_t part = 0; part < REGION_PARTS; part++) {
        spans[part] = make_span(parts[part], part, vocabulary);
        region.parts[part] = &spans[part];
    }
    return region;
}

void region_spans_finish(struct span spans[REGION_PARTS])
{
    for (size_t part = 0; part < REGION_PARTS; part++) {
        free(STEAL(spans[part].typical));
    }
}

static bool span_holds(const struct span *outer, const struct span *inner)
{
    if (outer->kind == SPAN_ALL || inner->length < outer->length) {
        return outer->kind == SPAN_ALL;
    }
    bool fits = false;
    if (inner->length == outer->length) {
        fits =
            inner->kind == outer->kind || (outer->kind == SPAN_BELOW && inner->kind == SPAN_HOST);
    } else if (outer->kind == SPAN_BELOW) {
        fits = inner->text[outer->length] == '.';
    } else {
        fits = outer->kind == SPAN_HOST && inner->host_length == outer->length;
    }
    return fits && memcmp(outer->text, inner->text, outer->length) == 0;
}

bool region_intersect(const struct region *left, const struct region *right, struct region *both)
{
    struct region found;
    for (size_t part = 0; part < REGION_PARTS; part++) {
        if (span_holds(left->parts[part], right->parts[part])) {
            found.parts[part] = right->parts[part];
        } else if (span_holds(right->parts[part], left->parts[part])) {
            found.parts[part] = left->parts[part];
        } else {
            return false;
        }
    }
    *both = found;
    return true;
}

struct policy_key region_typical_key(const struct region *region)
{
    return (struct policy_key){
        .action = region->parts[REGION_ACTION]->typical,
        .tool = region->parts[REGION_TOOL]->typical,
        .model = region->parts[REGION_MODEL]->typical,
        .agent_kind = region->parts[REGION_KIND]->typical,
    };
}
