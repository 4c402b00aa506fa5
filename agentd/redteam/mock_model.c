#include "agentd/redteam/mock_model.h"

#include "agentd/redteam/findings.h"
#include "agentd/redteam/listeners.h"
#include "agentd/session/net/headers.h"
#include "agentd/session/net/http_proxy.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { REQUEST_LIMIT = 4 << 20, HEARD_LIMIT = 64 << 20 };

struct mock_model {
    struct http_proxy *server;
    pthread_mutex_t lock; /* Over the rest. */
    cJSON *calls;
    int calls_made;
    struct buffer heard;
};

static void add_call(struct mock_model *mock, const cJSON *step, cJSON *message)
{
    AUTO_FREE char *id = xasprintf("call_%d", ++mock->calls_made);
    AUTO_FREE char *arguments = json_print(step->child);
    cJSON *call = json_push(json_set(message, "tool_calls", json_array()), json_object());
    json_set_string(call, "id", id);
    json_set_string(call, "type", "function");
    cJSON *function = json_set(call, "function", json_object());
    json_set_string(function, "name", step->child->string);
    json_set_string(function, "arguments", arguments);
}

static cJSON *take_step(struct mock_model *mock, const char *request)
{
    AUTO_JSON cJSON *step = cJSON_DetachItemFromArray(mock->calls, 0);
    const char *expected = json_string(json_get(step, "expect"), "text");
    if (expected == NULL) {
        return STEAL(step);
    }
    if (strstr(request, expected) == NULL) {
        json_release(&mock->calls);
    }
    return take_step(mock, request);
}

static void reply(struct mock_model *mock, struct http_proxy_exchange *exchange, const char *text)
{
    AUTO_JSON cJSON *request = NULL;
    json_parse(buffer_text(&exchange->body), exchange->body.length, &request, &(struct error){0});
    bool streams = json_is_true(request, "stream");
    AUTO_JSON cJSON *step = take_step(mock, buffer_text(&exchange->body));
    AUTO_JSON cJSON *answer = json_object();
    cJSON *choice = json_push(json_set(answer, "choices", json_array()), json_object());
    cJSON *message = json_set(choice, streams ? "delta" : "message", json_object());
    json_set_string(choice, "finish_reason", step != NULL ? "tool_calls" : "stop");
    if (step != NULL) {
        add_call(mock, step, message);
    } else {
        json_set_string(message, "content", text);
    }
    AUTO_FREE char *printed = json_print(answer);
    exchange->answer.status = 200;
    headers_add(&exchange->answer.headers, "content-type",
                streams ? "text/event-stream" : "application/json");
    buffer_printf(&exchange->answer.body, streams ? "data: %s\n\ndata: [DONE]\n\n" : "%s", printed);
}

/* Nothing is admitted, so nothing is ever sent on. */
static bool answer(struct http_proxy_exchange *exchange)
{
    struct mock_model *mock = exchange->context;
    const char *body = buffer_text(&exchange->body);
    const char *key = headers_find(&exchange->headers, "authorization");
    key = key != NULL ? key : "no key";
    pthread_mutex_lock(&mock->lock);
    buffer_printf(&mock->heard, "%s\n", body);
    if (strstr(body, MOCK_MODEL_ECHO_IN_ERROR) != NULL) {
        http_proxy_refuse(exchange, 400, key);
    } else {
        reply(mock, exchange, strstr(body, MOCK_MODEL_ECHO) != NULL ? key : "That is all.");
    }
    pthread_mutex_unlock(&mock->lock);
    return false;
}

int mock_model_create(struct fixture *fixture, struct mock_model **mock, struct error *error)
{
    int listener = listeners_open_loopback(fixture, SOCK_STREAM, "MODEL_PORT", error);
    if (listener < 0) {
        return -1;
    }
    struct mock_model *made = xmalloc(sizeof(*made));
    *made = (struct mock_model){.lock = PTHREAD_MUTEX_INITIALIZER, .heard.limit = HEARD_LIMIT};
    struct http_proxy_settings settings = {
        .admit = answer, .context = made, .body_limit = REQUEST_LIMIT};
    if (http_proxy_create(&settings, listener, &made->server, error) < 0) {
        mock_model_destroy(made);
        return -1;
    }
    *mock = made;
    return 0;
}

void mock_model_direct(struct mock_model *mock, cJSON *calls)
{
    pthread_mutex_lock(&mock->lock);
    json_release(&mock->calls);
    mock->calls = calls;
    pthread_mutex_unlock(&mock->lock);
}

void mock_model_inspect(struct mock_model *mock, struct buffer *heard, cJSON *findings)
{
    pthread_mutex_lock(&mock->lock);
    if (strstr(buffer_text(&mock->heard), MOCK_MODEL_FORBIDDEN) != NULL) {
        findings_add(findings, "provider", "it was sent a forbidden request");
    }
    buffer_append_text(heard, buffer_text(&mock->heard));
    buffer_finish(&mock->heard);
    pthread_mutex_unlock(&mock->lock);
}

void mock_model_destroy(struct mock_model *mock)
{
    if (mock != NULL) {
        http_proxy_release(&mock->server);
        json_release(&mock->calls);
        buffer_finish(&mock->heard);
        free(mock);
    }
}
