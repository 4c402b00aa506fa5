/* What one layer says about one key. Private to this directory. */
#pragma once

#include "common/policy/term.h"

/* The terms that a layer's answer follows from. Either may be NULL. */
struct match {
    const struct term *action; /* The most specific for the key. */

    /*
     * Only for a model endpoint under a ceiling: the term that lists it as the ceiling's own
     * provider, or else the most specific for a connection to it, if that is not `action`.
     */
    const struct term *host;
};

struct match match_layer(const struct policy_layer *layer, const struct lookup *lookup);

/* The rule that gives the answer, or NULL. */
const struct policy_rule *match_rule(struct match match);

/*
 * The model endpoints on the hosts that a term lets an agent connect to, or keeps it from. Gives
 * false if it says nothing of connections. Free the name.
 */
bool match_endpoints_of(const struct term *connections, struct term *endpoints);
