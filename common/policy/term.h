/*
 * Rules and keys in the form in which they are matched. Private to this directory.
 *
 * A port is a part of its own here, and one rule can give several terms. The host
 * "*.example.com:443" gives four: the domain and the names below it, under net.connect and under
 * net.fetch, each with that port.
 */
#pragma once

#include "common/policy/policy.h"

enum { TERM_USUAL_PORT = 443 };

/* From the least specific to the most. */
enum term_reach {
    TERM_ANY,    /* The name is empty. */
    TERM_BELOW,  /* Every name below this one. */
    TERM_DOMAIN, /* This name, as the domain that a pattern of hosts starts from. */
    TERM_NAME,
};

struct term {
    const struct policy_rule *rule; /* Gives the decision and the other parts. */
    enum term_reach reach;
    char *name;
    uint16_t port; /* 0 for any. */
};

struct terms {
    struct term *items;
    size_t count;
};

#define AUTO_TERMS CLEANUP(terms_finish)

/* The rule must outlive its terms. */
void terms_add_rule(struct terms *terms, const struct policy_rule *rule);
void terms_finish(struct terms *terms);

/* A key whose action is split as a term's is. It borrows its text. */
struct lookup {
    const char *name; /* Only the first `length` bytes count. */
    size_t length;
    uint16_t port;
    const char *tool;
    const char *model;
    const char *agent_kind;
};

/* For `fetch_port`, see policy_decide_on_port. */
struct lookup lookup_of_key(const struct policy_key *key, uint16_t fetch_port);

/* The action as a key spells it, which for net.fetch leaves the port out. */
NEVER_NULL char *lookup_action(const struct lookup *lookup);

/* Whether the name is `family`, or lies below it. */
bool lookup_is_within(const struct lookup *lookup, const char *family);
