#include "agentd/agent/model.h"

#include <errno.h>

struct exchange {
    struct model *model;
    const struct conversation *conversation;
    model_watcher *watcher;
    void *context;
    bool unaffordable;
};

int model_open(struct model *model, const char *provider, const char *name, struct error *error)
{
    if (provider_open(model->session, provider, name, &model->provider, error) < 0) {
        return -1;
    }
    model->facts = provider_facts(model->provider);
    return model->budget->limit > 0 ? provider_require_price(model->provider, error) : 0;
}

int model_permit(struct model *model, struct error *error)
{
    unsigned narrowings = gate_narrowings(model->session->gate);
    if (model->permit != NULL && model->narrowings == narrowings) {
        return 0;
    }
    permit_release(&model->permit);
    model->narrowings = narrowings;
    return provider_request_permit(model->provider, model->agent_kind, &model->permit, error);
}

static void settle_up(struct model *model)
{
    if (model->facts->priced) {
        budget_charge(model->budget, model->facts->spent - model->charged);
        model->charged = model->facts->spent;
    }
}

/* Only the prompt is counted in advance: nobody knows how long the reply will be. */
static bool can_afford(void *context)
{
    struct exchange *exchange = context;
    struct model *model = exchange->model;
    double prompt = provider_worst_case(model->provider, exchange->conversation) -
                    provider_worst_case(model->provider, &(struct conversation){0});
    settle_up(model);
    exchange->unaffordable = !budget_allows(model->budget, prompt);
    return !exchange->unaffordable;
}

static void pass_text(void *context, const char *text)
{
    const struct exchange *exchange = context;
    exchange->watcher(exchange->context, text, NULL);
}

static void pass_retry(void *context, const char *why)
{
    const struct exchange *exchange = context;
    exchange->watcher(exchange->context, NULL, why);
}

int model_ask(struct model *model, const struct conversation *conversation, model_watcher *watcher,
              void *context, struct reply *reply, struct error *error)
{
    struct exchange exchange = {model, conversation, watcher, context, false};
    struct provider_listener listener = {
        .text = watcher != NULL ? pass_text : NULL,
        .retry = watcher != NULL ? pass_retry : NULL,
        .may_retry = can_afford,
        .context = &exchange,
    };
    if (model_permit(model, error) < 0) {
        return -1;
    }
    int result = can_afford(&exchange) ? provider_send(model->provider, model->permit, conversation,
                                                       &listener, reply, error)
                                       : -1;
    settle_up(model);
    if (result < 0 && exchange.unaffordable) {
        error_set(error, "the budget of %.4g %s does not cover another request: %.4f is spent",
                  model->budget->limit, model->facts->currency, (double)model->budget->spent);
        error->number = EDQUOT;
    }
    return result;
}

void model_finish(struct model *model)
{
    permit_release(&model->permit);
    provider_release(&model->provider);
}
