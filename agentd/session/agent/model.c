#include "agentd/session/agent/model.h"

#include "common/policy/citation.h"

#include <errno.h>

struct exchange {
    struct model *model;
    const struct conversation *conversation;
    model_watcher *watcher;
    void *context;
    double held; /* Of the budget, for the attempt that is under way. */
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

static void settle_up(struct exchange *exchange)
{
    struct model *model = exchange->model;
    budget_settle(model->budget, exchange->held, model->facts->spent - model->charged);
    model->charged = model->facts->spent;
    exchange->held = 0;
}

/* Holds the most that the attempt can cost, and shortens its reply if less than that is left. */
static int afford(struct exchange *exchange, const struct policy *policy, int64_t *output_tokens,
                  struct error *error)
{
    struct model *model = exchange->model;
    const struct provider_facts *facts = model->facts;
    double least =
        provider_worst_case(model->provider, exchange->conversation, facts->least_output_tokens);
    double most = provider_worst_case(model->provider, exchange->conversation, *output_tokens);
    const struct budget *too_small = budget_hold(model->budget, least, most, &exchange->held);
    if (too_small != NULL) {
        error_set(error,
                  "the budget of %.4g %s does not cover another request: %.4f is spent, and the "
                  "request needs %.4f",
                  (double)too_small->limit, facts->currency, (double)too_small->spent, least);
        if (too_small->parent != NULL) {
            error_advise(error, "A subagent has half of what its parent had left");
        }
        policy_blame_setting(policy, "budget.max_cost", policy_settings(policy)->budget.max_cost,
                             error);
        error->kind = ERROR_OVER_BUDGET;
        return -1;
    }
    model->shortened = exchange->held < most;
    if (model->shortened) {
        double spare = (double)(*output_tokens - facts->least_output_tokens);
        *output_tokens = facts->least_output_tokens +
                         (int64_t)(spare * (exchange->held - least) / (most - least));
    }
    return 0;
}

/* A ceiling may have come during the wait for a retry, with a rule or a lower budget. */
static int before_attempt(void *context, int64_t *output_tokens, struct error *error)
{
    struct exchange *exchange = context;
    struct model *model = exchange->model;
    settle_up(exchange);
    if (model_permit(model, error) < 0) {
        return -1;
    }
    AUTO_POLICY struct policy *policy = gate_copy_policy(model->session->gate);
    double limit = policy_settings(policy)->budget.max_cost;
    if (limit <= 0) {
        return 0;
    }
    budget_lower(model->budget, limit);
    return provider_require_price(model->provider, error) < 0
               ? -1
               : afford(exchange, policy, output_tokens, error);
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
        .before_attempt = before_attempt,
        .context = &exchange,
    };
    if (model_permit(model, error) < 0) {
        return -1;
    }
    int result =
        provider_send(model->provider, model->permit, conversation, &listener, reply, error);
    settle_up(&exchange);
    return result;
}

void model_finish(struct model *model)
{
    permit_release(&model->permit);
    provider_release(&model->provider);
}
