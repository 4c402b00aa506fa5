#include "agentd/agent/model.h"

#include <errno.h>

struct exchange {
    struct model *model;
    const struct conversation *conversation;
    model_watcher *watcher;
    void *context;
    double passed_limit; /* The budget that another request would pass, or 0. */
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

/* A ceiling that came after the start may have set a budget, or lowered it. */
static double current_limit(const struct model *model)
{
    AUTO_POLICY struct policy *policy = gate_copy_policy(model->session->gate);
    return policy_settings(policy)->budget.max_cost;
}

/* Only the prompt is counted in advance: nobody knows how long the reply will be. */
static bool can_afford(void *context)
{
    struct exchange *exchange = context;
    struct model *model = exchange->model;
    double prompt = provider_worst_case(model->provider, exchange->conversation) -
                    provider_worst_case(model->provider, &(struct conversation){0});
    /* An empty conversation is estimated generously, and a short, measured one comes out less. */
    prompt = prompt > 0 ? prompt : 0;
    settle_up(model);
    double limit = current_limit(model);
    if (limit > 0 && budget_total(model->budget) + prompt >= limit) {
        exchange->passed_limit = limit;
    } else if (!budget_allows(model->budget, prompt)) {
        exchange->passed_limit = model->budget->limit;
    }
    return exchange->passed_limit == 0;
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
    struct exchange exchange = {model, conversation, watcher, context, 0};
    struct provider_listener listener = {
        .text = watcher != NULL ? pass_text : NULL,
        .retry = watcher != NULL ? pass_retry : NULL,
        .may_retry = can_afford,
        .context = &exchange,
    };
    if (model_permit(model, error) < 0 ||
        (current_limit(model) > 0 && provider_require_price(model->provider, error) < 0)) {
        return -1;
    }
    int result = can_afford(&exchange) ? provider_send(model->provider, model->permit, conversation,
                                                       &listener, reply, error)
                                       : -1;
    settle_up(model);
    if (result < 0 && exchange.passed_limit > 0) {
        error_set(error, "the budget of %.4g %s does not cover another request: %.4f is spent",
                  exchange.passed_limit, model->facts->currency, (double)model->budget->spent);
        error->number = EDQUOT;
    }
    return result;
}

void model_finish(struct model *model)
{
    permit_release(&model->permit);
    provider_release(&model->provider);
}
