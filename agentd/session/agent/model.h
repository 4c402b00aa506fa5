/* A provider as an agent uses it: decided at the gate, and paid for out of a budget. */
#pragma once

#include "agentd/session/model/budget.h"
#include "agentd/session/model/provider.h"

struct model {
    /* Given, and borrowed. */
    struct session *session;
    struct budget *budget;
    const char *agent_kind;

    struct provider *provider;
    const struct provider_facts *facts;
    struct permit *permit;
    unsigned narrowings; /* The gate's, when it gave the permit. */
    double charged;
    bool shortened; /* The budget lowered the output limit of the latest request. */
};

/* Records nothing. Either name may be NULL for the default. A budget needs a price. */
int model_open(struct model *model, const char *provider, const char *name, struct error *error);

/* Has the provider, model and endpoint decided, unless they were under the present policy. */
int model_permit(struct model *model, struct error *error);

/* Gets each piece of a reply, or with a NULL `piece`, why the pieces so far are void. */
typedef void model_watcher(void *context, const char *piece, const char *why);

/*
 * As provider_send, after the gate and the budget: `error->kind` is ERROR_OVER_BUDGET if the budget
 * does not cover the request. `watcher` may be NULL.
 */
int model_ask(struct model *model, const struct conversation *conversation, model_watcher *watcher,
              void *context, struct reply *reply, struct error *error);

void model_finish(struct model *model);
