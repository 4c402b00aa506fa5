#include "common/policy/match.h"

#include "common/base/text.h"
#include "common/policy/action.h"
#include "common/policy/index.h"

#include <stdlib.h>
#include <string.h>

static enum rule_grants grants_for(const struct policy_layer *layer, const struct lookup *lookup)
{
    if (policy_layer_kind_caps(layer->kind)) {
        return GRANTS_ANY;
    }
    if (lookup_is_within(lookup, ACTION_LOCALHOST)) {
        return layer->kind <= POLICY_LAYER_PROJECT ? GRANTS_EXACT : GRANTS_NONE;
    }
    return lookup_is_within(lookup, ACTION_SERVE) ? GRANTS_EXACT : GRANTS_ANY;
}

static const struct term *find_host(const struct policy_layer *ceiling,
                                    const struct lookup *endpoint)
{
    const struct term *listed =
        ceiling->endpoints != NULL
            ? rule_index_find(ceiling->endpoints->index, endpoint, GRANTS_ANY)
            : NULL;
    if (listed != NULL) {
        return listed;
    }
    size_t start = strlen(ACTION_ENDPOINT);
    AUTO_FREE char *name =
        xasprintf(ACTION_CONNECT "%.*s", (int)(endpoint->length - start), endpoint->name + start);
    struct lookup connection = *endpoint;
    connection.name = name;
    connection.length = strlen(name);
    return rule_index_find(ceiling->index, &connection, GRANTS_ANY);
}

struct match match_layer(const struct policy_layer *layer, const struct lookup *lookup)
{
    struct match match = {rule_index_find(layer->index, lookup, grants_for(layer, lookup)), NULL};
    /* An agent that promises to stay off the network still needs its model. */
    if (policy_layer_kind_caps(layer->kind) && layer->kind != POLICY_LAYER_PROMISE &&
        lookup_is_within(lookup, ACTION_ENDPOINT)) {
        const struct term *host = find_host(layer, lookup);
        match.host = host != match.action ? host : NULL;
    }
    return match;
}

/* The bytes of a term's name that follow `family`, or 0 for a term that is wider than it. */
static size_t host_length(const struct term *term, const char *family)
{
    return strlen(term->name) > strlen(family) ? strlen(term->name) - strlen(family) : 0;
}

/* Whether a term is about endpoints, and names the host at least as closely as the deny does. */
static bool names_endpoint(const struct term *term, const struct term *deny)
{
    if (term == NULL || !text_starts_with(term->name, ACTION_ENDPOINT)) {
        return false;
    }
    return host_length(term, ACTION_ENDPOINT) >= host_length(deny, ACTION_CONNECT);
}

const struct policy_rule *match_rule(struct match match)
{
    const struct policy_rule *own = match.action != NULL ? match.action->rule : NULL;
    if (match.host == NULL || match.host->rule->decision != POLICY_DENY ||
        (own != NULL && own->decision == POLICY_DENY) || names_endpoint(match.action, match.host)) {
        return own;
    }
    return match.host->rule;
}

bool match_endpoints_of(const struct term *connections, struct term *endpoints)
{
    const char *name = connections->name;
    bool is_wider = connections->reach == TERM_ANY ||
                    (connections->reach == TERM_BELOW &&
                     (text_equal(name, "net") || text_equal(name, ACTION_CONNECT)));
    if (!is_wider && !text_starts_with(name, ACTION_CONNECT ".")) {
        return false;
    }
    *endpoints = *connections;
    endpoints->reach = is_wider ? TERM_BELOW : connections->reach;
    endpoints->name =
        xasprintf(ACTION_ENDPOINT "%s", is_wider ? "" : name + strlen(ACTION_CONNECT));
    return true;
}
