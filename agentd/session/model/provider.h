/*
 * A session's model: chosen, decided at the gate, asked, and recorded. The key stays in here: it is
 * taken out of every reply and error. One thread at a time may use a provider.
 */
#pragma once

#include "agentd/session/core/session.h"
#include "agentd/session/model/conversation.h"

struct provider;

#define AUTO_PROVIDER CLEANUP(provider_release)

/*
 * Chooses a provider and a model, either of which may be NULL for the user's default, and reads the
 * key. It sends and records nothing, so call it before session_begin. It borrows the session.
 */
int provider_open(struct session *session, const char *name, const char *model,
                  struct provider **provider, struct error *error);

struct provider_facts {
    const char *name;
    const char *model;
    int64_t context_tokens;
    int64_t max_output_tokens;
    int64_t least_output_tokens; /* A lower limit would not be worth a request. */
    bool priced;                 /* Otherwise every cost is unknown, and `spent` means nothing. */
    const char *currency;
    double spent;
};

/* Stays up to date for as long as the provider lasts. */
const struct provider_facts *provider_facts(const struct provider *provider);

/* Fails, saying who can set one, unless the model has a price now. A budget needs that. */
int provider_require_price(struct provider *provider, struct error *error);

/* The most that sending this conversation once can cost; infinite without a price. */
double provider_worst_case(const struct provider *provider, const struct conversation *conversation,
                           int64_t output_tokens);

/* Takes the provider, the model and the endpoint to the gate. One permit serves every request. */
int provider_request_permit(const struct provider *provider, const char *agent_kind,
                            struct permit **permit, struct error *error);

/* Any of these may be NULL. All text is untrusted. */
struct provider_listener {
    void (*text)(void *context, const char *text); /* The next piece of the reply's text. */
    void (*retry)(void *context, const char *why); /* The text so far is void. NULL: a warning. */
    bool (*cancelled)(void *context); /* Polled from another thread, besides the session's own. */

    /* A broken reply costs money too. It may lower the output limit, or fail the request. */
    int (*before_attempt)(void *context, int64_t *output_tokens, struct error *error);
    void *context;
};

/*
 * Asks for the next reply, retrying what is worth retrying, and records a "turn" event for whatever
 * was used. A reply is whole or absent. `error->kind` is ERROR_CANCELLED after a cancellation, and
 * ERROR_CONTEXT_FULL if the conversation does not fit the model's context. `listener` may be NULL.
 */
int provider_send(struct provider *provider, const struct permit *permit,
                  const struct conversation *conversation, const struct provider_listener *listener,
                  struct reply *reply, struct error *error);

void provider_release(struct provider **provider);
