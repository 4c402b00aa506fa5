/* What tokens cost. A NULL price is an unknown one, and never free. Nothing here does I/O. */
#pragma once

#include "agentd/session/model/reply.h"
#include "common/policy/policy.h"

/* What one model costs under one policy. */
struct price_terms {
    bool is_priced;
    struct policy_price price;
    char currency[4];
};

/* The price, or NULL. */
const struct policy_price *price_of(const struct price_terms *terms);

/* Messages has fixed rates for its cache. Elsewhere a cached token costs the full input price. */
double price_cost(const struct policy_price *price, enum protocol protocol,
                  const struct token_usage *usage);

/* The most that a request can cost, whatever the cache does. Both give infinity without a price. */
double price_worst_case(const struct policy_price *price, enum protocol protocol,
                        int64_t input_tokens, int64_t output_tokens);

/* The first of the organisation's ceilings that sets a budget, or NULL. */
const struct policy_layer *price_budget_setter(const struct policy *policy);

/* Whether only the organisation's prices count. They do once it sets any, or sets a budget. */
bool price_is_organisations(const struct policy *policy);

/* Adds to a recorded error who can give this model the price that a budget needs. Yields -1. */
int price_advise_unknown(const struct policy *policy, const char *provider, const char *model,
                         struct error *error);

/* The budget's currency, or else USD. */
const char *price_currency(const struct policy_settings *settings);

/* A "turn" event for the log. An infinite cost is written as null. */
NEVER_NULL cJSON *price_turn_event(const char *provider, const char *model,
                                   const struct token_usage *usage, double cost,
                                   const char *currency);
