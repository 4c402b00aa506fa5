/*
 * The built-in agent's model: chosen, decided at the gate, paid for out of a budget, asked, and
 * recorded. The key is taken out of every reply and error. One thread at a time may ask it.
 */
#pragma once

#include "agentd/session/model/conversation.h"
#include "agentd/session/model/model_access.h"

struct model {
    /* Given, as are the first three fields of `access`. */
    struct model_access access;
    struct budget *budget;
    const char *agent_kind;

    /* From model_open. */
    const char *name;
    struct price_terms terms;
    struct http_client *client;
    struct permit *permit;
    unsigned narrowings; /* The gate's, when it gave the permit. */
    bool shortened;      /* The budget lowered the output limit of the latest request. */
    bool was_rejected;   /* The provider objected to what the latest request held. */
    bool warned_of_truncation;
};

/* Either name may be NULL for the user's default. It sends and records nothing. */
int model_open(struct model *model, const char *provider, const char *name, struct error *error);

/* Has the provider, model and endpoint decided, unless they were under the present policy. */
int model_permit(struct model *model, struct error *error);

/* Gets each piece of a reply, or with a NULL `piece`, why the pieces so far are void. Untrusted. */
typedef void model_watcher(void *context, const char *piece, const char *why);

/*
 * Asks for the next reply, retrying what is worth retrying, and records a "turn" event for whatever
 * was used. A reply is whole or absent. `error->kind` may be ERROR_CANCELLED, ERROR_OVER_BUDGET or
 * ERROR_CONTEXT_FULL. `watcher` may be NULL.
 */
int model_ask(struct model *model, const struct conversation *conversation, model_watcher *watcher,
              void *context, struct reply *reply, struct error *error);

/* It can be opened again. */
void model_finish(struct model *model);
