/* One request of a wrapped agent: what it may cost, and what it did. Nothing here does I/O. */
#pragma once

#include "agentd/gateway/tap.h"
#include "agentd/gateway/vet.h"
#include "agentd/provider/choice.h"

struct turn {
    const struct api_route *route;
    const struct choice *choice;
    cJSON *body;
    struct vetting vetting;
    struct tap tap;
    int64_t text_bytes;

    /* For the caller to set. */
    bool is_priced;
    struct policy_price price;
    char currency[4];
    int64_t context_tokens; /* What it is taken to hold, if it has documents or hosted tools. */
    bool draws_on_budget;
    double reserved;
    int64_t sent_ms;
};

#define AUTO_TURN CLEANUP(turn_release)

/*
 * Parses and vets `body`, and replaces it with a print of what was vetted, so that the provider
 * cannot read it another way. `needs_limit` gives an output limit to a request that has none.
 */
int turn_create(const struct api_route *route, const struct choice *choice, bool needs_limit,
                struct buffer *body, struct turn **turn, struct error *error);

/* The most that it can cost; infinite without a price. */
double turn_worst_case(const struct turn *turn);

enum turn_ending {
    TURN_WHOLE,
    TURN_BROKEN,    /* By the provider or the network. */
    TURN_ABANDONED, /* By the agent or by us, while the provider was at work. */
};

/* The "turn" event, after tap_end, or NULL if nothing was used. Sets `*cost` either way. */
cJSON *turn_event(const struct turn *turn, enum turn_ending ending, int64_t now_ms,
                  const char *currency, double *cost);

void turn_release(struct turn **turn);
