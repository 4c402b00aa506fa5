#include "common/policy/region.h"

#include "common/base/text.h"
#include "common/policy/action.h"

#include <stdlib.h>
#include <string.h>

enum { SPARE_PORTS = 8000 };

void vocabulary_add(struct vocabulary *vocabulary, const struct term *term)
{
    const struct policy_rule *rule = term->rule;
    const char *parts[] = {term->name, rule->tool, rule->model, rule->agent_kind};
    for (size_t part = 0; part < REGION_PARTS; part++) {
        if (parts[part] != NULL && strstr(parts[part], "other") != NULL) {
            strings_split(&vocabulary->labels, parts[part], strlen(parts[part]), '.');
        }
    }
    /* A port that is served is the last label of its action's name. */
    uint16_t port = term->port != 0 ? term->port : action_port(term->name);
    vocabulary->ports[port / 8] |= 1U << port % 8;
}

void vocabulary_close(struct vocabulary *vocabulary)
{
    strings_sort(&vocabulary->labels);
    vocabulary->unused_label = xstrdup("other");
    for (size_t number = 2; strings_search(&vocabulary->labels, vocabulary->unused_label);
         number++) {
        free(vocabulary->unused_label);
        vocabulary->unused_label = xasprintf("other%zu", number);
    }
    /* The lists that are compared hold far fewer rules than there are ports. */
    uint16_t port = TERM_USUAL_PORT;
    for (uint16_t next = SPARE_PORTS; (vocabulary->ports[port / 8] >> port % 8 & 1) != 0; next++) {
        port = next;
    }
    vocabulary->unused_port = port;
}

void vocabulary_finish(struct vocabulary *vocabulary)
{
    strings_finish(&vocabulary->labels);
    free(STEAL(vocabulary->unused_label));
}

static struct span span_below(const char *text, size_t length, const struct vocabulary *vocabulary)
{
    char *typical = xasprintf("%.*s.%s", (int)length, text, vocabulary->unused_label);
    return (struct span){SPAN_BELOW, typical, length};
}

static struct span span_of_part(const char *text, bool may_be_absent,
                                const struct vocabulary *vocabulary)
{
    if (text == NULL) {
        return (struct span){.typical = may_be_absent ? NULL : xstrdup(vocabulary->unused_label)};
    }
    return text_ends_with(text, ".*") ? span_below(text, strlen(text) - 2, vocabulary)
                                      : (struct span){SPAN_NAME, xstrdup(text), strlen(text)};
}

static struct span span_of_action(const struct term *term, const struct vocabulary *vocabulary)
{
    size_t length = strlen(term->name);
    if (term->reach != TERM_BELOW) {
        return span_of_part(term->reach != TERM_ANY ? term->name : NULL, false, vocabulary);
    }
    if (text_equal(term->name, ACTION_SERVE)) {
        char *typical = xasprintf(ACTION_SERVE ".%u", vocabulary->unused_port);
        return (struct span){SPAN_BELOW, typical, length};
    }
    return span_below(term->name, length, vocabulary);
}

struct region region_of_term(const struct term *term, const struct vocabulary *vocabulary,
                             struct span spans[REGION_PARTS])
{
    spans[REGION_ACTION] = span_of_action(term, vocabulary);
    spans[REGION_TOOL] = span_of_part(term->rule->tool, true, vocabulary);
    spans[REGION_MODEL] = span_of_part(term->rule->model, true, vocabulary);
    spans[REGION_KIND] = span_of_part(term->rule->agent_kind, false, vocabulary);
    struct region region = {.port = term->port};
    for (size_t part = 0; part < REGION_PARTS; part++) {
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
    bool fits = inner->length == outer->length
                    ? inner->kind == outer->kind
                    : outer->kind == SPAN_BELOW && inner->typical[outer->length] == '.';
    return fits && memcmp(outer->typical, inner->typical, outer->length) == 0;
}

bool region_intersect(const struct region *left, const struct region *right, struct region *both)
{
    struct region found = {.port = left->port != 0 ? left->port : right->port};
    if (right->port != 0 && right->port != found.port) {
        return false;
    }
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

struct lookup region_typical_key(const struct region *region, const struct vocabulary *vocabulary)
{
    const char *name = region->parts[REGION_ACTION]->typical;
    uint16_t port = region->port != 0 ? region->port : vocabulary->unused_port;
    return (struct lookup){
        .name = name,
        .length = strlen(name),
        .port = action_host_family(name) != NULL ? port : 0,
        .tool = region->parts[REGION_TOOL]->typical,
        .model = region->parts[REGION_MODEL]->typical,
        .agent_kind = region->parts[REGION_KIND]->typical,
    };
}
