#include "common/policy/term.h"

#include "common/base/text.h"
#include "common/policy/action.h"
#include "common/policy/host.h"

#include <stdlib.h>
#include <string.h>

/* Every name and address of the loopback is one host, so that none slips past a rule. */
#define LOCAL_ENDPOINT ACTION_ENDPOINT ".localhost"

/* Takes `name`. */
static void add_term(struct terms *terms, const struct policy_rule *rule, enum term_reach reach,
                     char *name, uint16_t port)
{
    struct term *term = ARRAY_PUSH(terms->items, terms->count);
    *term = (struct term){.rule = rule, .reach = reach, .port = port};
    term->name = name;
}

static void add_host(struct terms *terms, const struct policy_rule *rule, const char *family,
                     const struct policy_hosts *hosts)
{
    AUTO_FREE char *name = policy_host_action(family, &hosts->host, 0);
    if (hosts->host.name[0] != '\0') {
        add_term(terms, rule, hosts->with_subdomains ? TERM_DOMAIN : TERM_NAME, xstrdup(name),
                 hosts->port);
    }
    if (hosts->with_subdomains) {
        add_term(terms, rule, TERM_BELOW, STEAL(name), hosts->port);
    }
}

/* Reads the host in the first `length` bytes of an action whose family names hosts. */
static bool read_host(const char *action, size_t length, struct policy_host *host)
{
    size_t start = strlen(action_host_family(action)) + 1;
    return length > start && policy_host_from_labels(action + start, length - start, host);
}

static void add_pattern(struct terms *terms, const struct policy_rule *rule)
{
    const char *family = action_host_family(rule->action);
    size_t length = strlen(rule->action) - strlen(".*");
    struct policy_host host = {0};
    bool is_host = family != NULL && read_host(rule->action, length, &host);
    if (is_host && host.is_loopback && text_equal(family, ACTION_ENDPOINT)) {
        add_term(terms, rule, TERM_DOMAIN, xstrdup(LOCAL_ENDPOINT), 0);
        return;
    }
    /* A pattern of net.fetch that is not a deny could grant the domain, which it does not name. */
    if (is_host && (!text_equal(family, ACTION_FETCH) || rule->decision == POLICY_DENY)) {
        add_term(terms, rule, TERM_DOMAIN, xstrndup(rule->action, length), 0);
    }
    if (!is_host || !(host.is_address || host.is_loopback)) {
        add_term(terms, rule, TERM_BELOW, xstrndup(rule->action, length), 0);
    }
}

static void add_name(struct terms *terms, const struct policy_rule *rule)
{
    struct lookup named = lookup_of_key(&(struct policy_key){.action = rule->action}, 0);
    bool has_port = action_has_host_and_port(rule->action);
    /* Final digits are always a port, even where no port has that number. */
    if (!has_port || named.port != 0 || !action_ends_in_digits(rule->action)) {
        add_term(terms, rule, TERM_NAME, xstrndup(named.name, named.length),
                 has_port ? named.port : 0);
    }
}

void terms_add_rule(struct terms *terms, const struct policy_rule *rule)
{
    if (rule->hosts != NULL) {
        add_host(terms, rule, ACTION_CONNECT, rule->hosts);
        /* fetch_url never reaches the loopback. */
        if (!rule->hosts->host.is_loopback) {
            add_host(terms, rule, ACTION_FETCH, rule->hosts);
        }
    } else if (rule->action == NULL) {
        add_term(terms, rule, TERM_ANY, xstrdup(""), 0);
    } else if (text_ends_with(rule->action, ".*")) {
        add_pattern(terms, rule);
    } else {
        add_name(terms, rule);
    }
}

void terms_finish(struct terms *terms)
{
    for (size_t index = 0; index < terms->count; index++) {
        free(terms->items[index].name);
    }
    free(terms->items);
    *terms = (struct terms){0};
}

struct lookup lookup_of_key(const struct policy_key *key, uint16_t fetch_port)
{
    const char *action = key->action;
    struct lookup lookup = {action, strlen(action), 0, key->tool, key->model, key->agent_kind};
    if (lookup_is_within(&lookup, ACTION_FETCH)) {
        lookup.port = fetch_port != 0 ? fetch_port : TERM_USUAL_PORT;
    } else if (action_has_host_and_port(action) && action_port(action) != 0) {
        lookup.port = action_port(action);
        lookup.length = (size_t)(strrchr(action, '.') - action);
    }
    struct policy_host host;
    if (text_starts_with(action, ACTION_ENDPOINT ".") && read_host(action, lookup.length, &host) &&
        host.is_loopback) {
        lookup.name = LOCAL_ENDPOINT;
        lookup.length = strlen(LOCAL_ENDPOINT);
    }
    return lookup;
}

char *lookup_action(const struct lookup *lookup)
{
    AUTO_FREE char *name = xstrndup(lookup->name, lookup->length);
    return action_has_host_and_port(name) && lookup->port != 0
               ? xasprintf("%s.%u", name, lookup->port)
               : STEAL(name);
}

bool lookup_is_within(const struct lookup *lookup, const char *family)
{
    size_t length = strlen(family);
    return lookup->length >= length && memcmp(lookup->name, family, length) == 0 &&
           (lookup->length == length || lookup->name[length] == '.');
}
