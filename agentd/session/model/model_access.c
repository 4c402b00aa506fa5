#include "agentd/session/model/model_access.h"

#include "agentd/state/logins.h"
#include "common/base/text.h"
#include "common/policy/action.h"

int model_access_open(struct model_access *access, const char *provider, const char *model,
                      struct error *error)
{
    if (logins_read(&access->logins, error) < 0) {
        return -1;
    }
    AUTO_POLICY struct policy *policy = gate_copy_policy(access->oversight.gate);
    struct model_choice_sources sources = {access->config, policy, access->logins};
    if (model_choice_make(&sources, provider, model, &access->choice, error) < 0) {
        return -1;
    }
    return model_choice_check_key_hidden(&access->choice, access->config, access->root, error);
}

char *model_access_action(const struct model_choice *choice, const char *model)
{
    AUTO_FREE char *provider = action_join("provider", choice->name);
    return model != NULL ? action_join(provider, model) : STEAL(provider);
}

int model_access_pass(const struct model_access *access, const char *action, const char *model,
                      const char *agent_kind, struct permit **permit, struct error *error)
{
    AUTO_FREE char *provider = model_access_action(&access->choice, NULL);
    AUTO_STRINGS struct strings also = {0};
    if (!text_equal(action, provider)) {
        strings_add(&also, provider);
    }
    strings_add(&also, access->choice.endpoint.action);
    struct gate_request request = {
        .action = action,
        .also = &also,
        .model = model,
        .agent_kind = agent_kind,
        .nobody_to_ask = true,
    };
    return gate_pass(access->oversight.gate, &request, permit, error);
}

void model_access_warn_if_exposed(const struct model_access *access)
{
    if (access->choice.endpoint.is_exposed && model_choice_secret(&access->choice) != NULL) {
        client_link_note(access->oversight.clients, NOTE_WARNING, "the key goes unencrypted to %s",
                         access->choice.endpoint.base_url);
    }
}

struct policy *model_access_follow_policy(const struct model_access *access, const char *model,
                                          struct budget *budget, struct price_terms *terms)
{
    struct policy *policy = gate_copy_policy(access->oversight.gate);
    struct model_choice_sources sources = {access->config, policy, access->logins};
    budget_lower(budget, policy_settings(policy)->budget.max_cost);
    terms->is_priced = model_choice_find_price(&sources, access->choice.name, model, &terms->price);
    text_copy(terms->currency, sizeof(terms->currency), price_currency(policy_settings(policy)));
    return policy;
}

void model_access_finish(struct model_access *access)
{
    model_choice_finish(&access->choice);
    json_release(&access->logins);
}
