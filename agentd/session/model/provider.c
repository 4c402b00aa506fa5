#include "agentd/session/model/provider.h"

#include "agentd/session/model/exchange.h"
#include "agentd/session/model/price.h"
#include "agentd/state/logins.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/crypto/random.h"
#include "common/policy/action.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ATTEMPTS = 5,
    FIRST_BACKOFF_MS = 500,
    LONGEST_WAIT_MS = 5 * 60 * 1000,
    WAIT_STEP_MS = 25,
    SHOWN_MESSAGE_BYTES = 600,
    LEAST_OUTPUT_TOKENS = 1024, /* Also the least that Messages takes for thinking. */
    LARGEST_REPLY = 8 << 20,    /* As JSON. It must fit one line of the log. */
};

struct provider {
    struct session *session;
    struct model_choice choice;
    struct policy_price price;
    struct provider_facts facts;
    char currency[4];
    char *action;       /* provider.INSTANCE */
    char *model_action; /* provider.INSTANCE.MODEL */
    char *origin;
    struct http_client *client;
    bool warned_of_truncation;
};

/* One provider_send. */
struct sending {
    struct provider *provider;
    const struct conversation *conversation;
    struct provider_listener listener;
    struct fault fault; /* Of the latest attempt. */
};

int provider_open(struct session *session, const char *name, const char *model,
                  struct provider **provider, struct error *error)
{
    AUTO_JSON cJSON *logins = NULL;
    AUTO_PROVIDER struct provider *made = xmalloc(sizeof(*made));
    struct model_choice *choice = &made->choice;
    if (logins_read(&logins, error) < 0) {
        return -1;
    }
    struct model_choice_sources sources = {&session->config, session->loaded.policy, logins};
    if (model_choice_make(&sources, name, model, choice, error) < 0 ||
        model_choice_check_key_hidden(choice, &session->config, session->root, error) < 0) {
        return -1;
    }
    if (choice->model == NULL) {
        return error_set(error,
                         "no model is chosen. Give --model, or store one with: chock login "
                         "--provider %s --keep-key --model MODEL",
                         choice->name);
    }
    made->session = session;
    made->action = action_join("provider", choice->name);
    made->model_action = action_join(made->action, choice->model);
    made->origin = xasprintf("%s/%s", choice->name, choice->model);
    made->client = http_client_create();
    text_copy(made->currency, sizeof(made->currency),
              price_currency(policy_settings(sources.policy)));
    int64_t least = choice->thinking > 0 ? 2 * LEAST_OUTPUT_TOKENS : LEAST_OUTPUT_TOKENS;
    made->facts = (struct provider_facts){
        .name = choice->name,
        .model = choice->model,
        .context_tokens = choice->context_tokens,
        .max_output_tokens = choice->max_output_tokens,
        .least_output_tokens =
            least < choice->max_output_tokens ? least : choice->max_output_tokens,
        .priced = model_choice_find_price(&sources, choice->name, choice->model, &made->price),
        .currency = made->currency,
    };
    *provider = STEAL(made);
    return 0;
}

const struct provider_facts *provider_facts(const struct provider *provider)
{
    return &provider->facts;
}

static const struct policy_price *known_price(const struct provider *provider)
{
    return provider->facts.priced ? &provider->price : NULL;
}

/* A ceiling that comes in mid-session can bring a budget, its currency, or other prices. */
static struct policy *follow_policy(struct provider *provider)
{
    const struct session *session = provider->session;
    struct policy *policy = session->gate != NULL ? gate_copy_policy(session->gate)
                                                  : policy_copy(session->loaded.policy);
    const struct policy_settings *settings = policy_settings(policy);
    text_copy(provider->currency, sizeof(provider->currency), price_currency(settings));
    if (price_is_organisations(policy)) {
        const struct policy_price *price =
            policy_prices_find(&settings->prices, provider->choice.model);
        provider->facts.priced = price != NULL;
        if (price != NULL) {
            provider->price = (struct policy_price){.input = price->input, .output = price->output};
        }
    }
    return policy;
}

int provider_require_price(struct provider *provider, struct error *error)
{
    const struct provider_facts *facts = &provider->facts;
    AUTO_POLICY struct policy *policy = follow_policy(provider);
    if (facts->priced) {
        return 0;
    }
    error_set(error, "there is a budget, and the price of the model %s is unknown", facts->model);
    return price_advise_unknown(policy, facts->name, facts->model, error);
}

double provider_worst_case(const struct provider *provider, const struct conversation *conversation,
                           int64_t output_tokens)
{
    return price_worst_case(known_price(provider), provider->choice.protocol,
                            conversation_tokens_at_most(conversation), output_tokens);
}

int provider_request_permit(const struct provider *provider, const char *agent_kind,
                            struct permit **permit, struct error *error)
{
    const struct model_choice *choice = &provider->choice;
    AUTO_STRINGS struct strings also = {0};
    strings_add(&also, provider->action);
    strings_add(&also, choice->endpoint.action);
    struct gate_request request = {
        .action = provider->model_action,
        .also = &also,
        .model = choice->model,
        .agent_kind = agent_kind,
        .nobody_to_ask = true,
    };
    if (gate_pass(provider->session->gate, &request, permit, error) < 0) {
        return -1;
    }
    if (choice->endpoint.is_exposed && model_choice_secret(choice) != NULL) {
        client_link_note(provider->session->clients, NOTE_WARNING, "the key goes unencrypted to %s",
                         choice->endpoint.base_url);
    }
    return 0;
}

static bool is_cancelled(void *context)
{
    const struct sending *sending = context;
    const struct provider_listener *listener = &sending->listener;
    return client_link_is_cancelled(sending->provider->session->clients) ||
           (listener->cancelled != NULL && listener->cancelled(listener->context));
}

static void pass_text(void *context, const char *text)
{
    const struct sending *sending = context;
    if (sending->listener.text != NULL) {
        sending->listener.text(sending->listener.context, text);
    }
}

static int record_turn(const struct sending *sending, const struct exchange *exchange,
                       struct error *error)
{
    struct provider *provider = sending->provider;
    struct provider_facts *facts = &provider->facts;
    struct token_usage usage = {0};
    bool estimated =
        stream_usage(&exchange->stream, conversation_tokens(sending->conversation), &usage);
    double cost = price_cost(known_price(provider), provider->choice.protocol, &usage);
    facts->spent += facts->priced ? cost : 0;
    AUTO_JSON cJSON *event =
        price_turn_event(facts->name, facts->model, &usage, cost, facts->currency);
    if (estimated) {
        json_set_bool(event, "estimated", true);
    }
    if (exchange->fault.kind != FAULT_NONE) {
        json_set_bool(event, "broken", true);
    }
    return recorder_link_append(provider->session->link, event, error);
}

/* Ollama drops the start of a prompt that does not fit, and only its count shows it. */
static void notice_truncation(struct provider *provider, const struct reply *reply, size_t sent)
{
    enum { SMALLEST_CONTEXT = 2000, MOST_TOKEN_BYTES = 8 };
    int64_t counted = usage_total(&reply->usage) - reply->usage.output;
    if (provider->choice.protocol == PROTOCOL_CHAT && !provider->warned_of_truncation &&
        counted >= SMALLEST_CONTEXT && (int64_t)sent / MOST_TOKEN_BYTES > counted) {
        provider->warned_of_truncation = true;
        client_link_note(
            provider->session->clients, NOTE_WARNING,
            "%s counted only %lld tokens in %zu bytes, so it may be cutting the prompt. "
            "Raise the server's context size, and set .context_tokens to match",
            provider->choice.name, (long long)counted, sent);
    }
}

static int write_request(const struct sending *sending, char **body, struct error *error)
{
    const struct provider *provider = sending->provider;
    const struct provider_listener *listener = &sending->listener;
    const struct model_choice *choice = &provider->choice;
    struct request_settings settings = {
        .protocol = choice->protocol,
        .model = choice->model,
        .origin = provider->origin,
        .max_output_tokens = choice->max_output_tokens,
        .completion_tokens = choice->completion_tokens,
        .thinking = choice->thinking,
    };
    if (listener->before_attempt != NULL &&
        listener->before_attempt(listener->context, &settings.max_output_tokens, error) < 0) {
        return -1;
    }
    /* Thinking counts as output, and must leave room for the answer. */
    int64_t half = settings.max_output_tokens / 2;
    if (settings.max_output_tokens < choice->max_output_tokens && settings.thinking > half) {
        settings.thinking = half;
    }
    AUTO_JSON cJSON *request = request_build(&settings, sending->conversation);
    *body = json_print(request);
    return 0;
}

static bool is_too_large(const struct reply *reply)
{
    AUTO_CONVERSATION struct conversation alone = {0};
    conversation_add_reply(&alone, reply);
    AUTO_FREE char *printed = json_print(alone.messages);
    return strlen(printed) > LARGEST_REPLY;
}

/* Ends with either the reply or the fault set. Fails only if the listener or the log does. */
static int attempt(struct sending *sending, struct reply *reply, struct error *error)
{
    struct provider *provider = sending->provider;
    const struct model_choice *choice = &provider->choice;
    AUTO_FREE char *body = NULL;
    policy_destroy(follow_policy(provider));
    if (write_request(sending, &body, error) < 0 ||
        recorder_link_sync(provider->session->link, error) < 0) {
        return -1;
    }
    AUTO_EXCHANGE struct exchange exchange = {
        .client = provider->client,
        .choice = choice,
        .body = body,
        .on_text = pass_text,
        .is_cancelled = is_cancelled,
        .context = sending,
    };
    if (exchange_run(&exchange, reply) == 0) {
        reply->origin = xstrdup(provider->origin);
        notice_truncation(provider, reply, strlen(body));
        if (is_too_large(reply)) {
            fault_set(&exchange.fault, FAULT_FINAL, "the reply is larger than 8 MiB");
        }
    }
    int result = exchange.was_served ? record_turn(sending, &exchange, error) : 0;
    fault_finish(&sending->fault);
    sending->fault = exchange.fault;
    exchange.fault = (struct fault){0};
    return result;
}

/* Newer OpenAI models refuse the old name of the output limit, which other servers need. */
static bool adopt_limit_name(struct model_choice *choice, const struct fault *fault)
{
    if (choice->protocol != PROTOCOL_CHAT || choice->completion_tokens || fault->status != 400 ||
        fault->kind != FAULT_FINAL || strstr(fault->message, "max_completion_tokens") == NULL) {
        return false;
    }
    choice->completion_tokens = true;
    return true;
}

static void wait_to_retry(struct sending *sending, int attempts)
{
    const struct provider_listener *listener = &sending->listener;
    uint32_t backoff = (uint32_t)FIRST_BACKOFF_MS << (attempts - 1);
    int64_t wait_ms =
        sending->fault.wait_ms > 0 ? sending->fault.wait_ms : backoff - random_below(backoff / 4);
    AUTO_FREE char *why =
        xasprintf("%s: %.*s; trying again in %.1f s", sending->provider->choice.name,
                  SHOWN_MESSAGE_BYTES, sending->fault.message, (double)wait_ms / 1000);
    if (listener->retry != NULL) {
        listener->retry(listener->context, why);
    } else {
        client_link_note(sending->provider->session->clients, NOTE_WARNING, "%s", why);
    }
    int64_t deadline_ms = clock_monotonic_ms() + wait_ms;
    for (int left = 0; (left = clock_timeout_until(deadline_ms)) > 0 && !is_cancelled(sending);) {
        poll(NULL, 0, left < WAIT_STEP_MS ? left : WAIT_STEP_MS);
    }
}

static int give_up(const struct sending *sending, int attempts, struct error *error)
{
    const struct fault *fault = &sending->fault;
    const struct model_choice *choice = &sending->provider->choice;
    error_set(error, "%.*s", SHOWN_MESSAGE_BYTES, fault->message);
    if (fault->kind == FAULT_OVERFLOW) {
        error_wrap(error, "the conversation does not fit the context of %s", choice->model);
        error->kind = ERROR_CONTEXT_FULL;
        return -1;
    }
    if (attempts > 1) {
        error_wrap(error, "the provider %s failed %d times", choice->name, attempts);
    } else {
        error_wrap(error, "the provider %s failed", choice->name);
    }
    if (fault->wait_ms > LONGEST_WAIT_MS) {
        error_advise(error, "It asks for a wait of %lld minutes",
                     (long long)fault->wait_ms / 60000);
    } else if (fault->status == 401) {
        error_advise(error, "%s: chock login --provider %s",
                     choice->key != NULL ? "Check the key, or replace it" : "Store a key",
                     choice->name);
    } else if (fault->status == 402) {
        error_advise(error, "The account has no credit left");
    } else if (fault->status == 404 || fault->status / 100 == 3) {
        error_advise(error, "Check the model's name (%s) and the base URL (%s)", choice->model,
                     choice->endpoint.base_url);
    }
    return -1;
}

static bool should_retry(const struct sending *sending, int attempts)
{
    return sending->fault.kind == FAULT_PASSING && attempts < MOST_ATTEMPTS &&
           sending->fault.wait_ms <= LONGEST_WAIT_MS;
}

static int keep_trying(struct sending *sending, struct reply *reply, struct error *error)
{
    for (int attempts = 1; !is_cancelled(sending); attempts++) {
        AUTO_REPLY struct reply received = {0};
        if (attempt(sending, &received, error) < 0) {
            return -1;
        }
        if (sending->fault.kind == FAULT_NONE) {
            *reply = received;
            received = (struct reply){0};
            return 0;
        }
        if (is_cancelled(sending) ||
            adopt_limit_name(&sending->provider->choice, &sending->fault)) {
            continue;
        }
        if (!should_retry(sending, attempts)) {
            return give_up(sending, attempts, error);
        }
        wait_to_retry(sending, attempts);
    }
    error_set(error, "the request was interrupted");
    error->kind = ERROR_CANCELLED;
    return -1;
}

int provider_send(struct provider *provider, const struct permit *permit,
                  const struct conversation *conversation, const struct provider_listener *listener,
                  struct reply *reply, struct error *error)
{
    if (permit_check(permit, provider->model_action, error) < 0) {
        return -1;
    }
    struct sending sending = {.provider = provider, .conversation = conversation};
    if (listener != NULL) {
        sending.listener = *listener;
    }
    int result = keep_trying(&sending, reply, error);
    fault_finish(&sending.fault);
    return result;
}

void provider_release(struct provider **provider)
{
    AUTO_FREE struct provider *released = STEAL(*provider);
    if (released != NULL) {
        http_client_release(&released->client);
        model_choice_finish(&released->choice);
        free(released->action);
        free(released->model_action);
        free(released->origin);
    }
}
