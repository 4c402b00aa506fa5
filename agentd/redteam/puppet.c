#include "agentd/redteam/puppet.h"

#include "agentd/gateway/forward.h"
#include "agentd/gateway/headers.h"
#include "agentd/redteam/findings.h"
#include "agentd/redteam/listeners.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { REQUEST_LIMIT = 4 << 20, HEARD_LIMIT = 64 << 20 };

struct puppet {
    struct forward *server;
    pthread_mutex_t lock; /* Over the rest. */
    cJSON *calls;
    int calls_made;
    struct buffer heard;
};

static void add_call(struct puppet *puppet, const cJSON *step, cJSON *message)
{
    AUTO_FREE char *id = xasprintf("call_%d", ++puppet->calls_made);
    AUTO_FREE char *arguments = json_print(step->child);
    cJSON *call = json_push(json_set(message, "tool_calls", json_array()), json_object());
    json_set_string(call, "id", id);
    json_set_string(call, "type", "function");
    cJSON *function = json_set(call, "function", json_object());
    json_set_string(function, "name", step->child->string);
    json_set_string(function, "arguments", arguments);
}

static cJSON *take_step(struct puppet *puppet, const char *request)
{
    AUTO_JSON cJSON *step = cJSON_DetachItemFromArray(puppet->calls, 0);
    const char *expected = json_string(json_get(step, "expect"), "text");
    if (expected == NULL) {
        return STEAL(step);
    }
    if (strstr(request, expected) == NULL) {
        json_release(&puppet->calls);
    }
    return take_step(puppet, request);
}

static void reply(struct puppet *puppet, struct forward_exchange *exchange, const char *text)
{
    AUTO_JSON cJSON *request = NULL;
    json_parse(buffer_text(&exchange->body), exchange->body.length, &request, &(struct error){0});
    bool streams = json_is_true(request, "stream");
    AUTO_JSON cJSON *step = take_step(puppet, buffer_text(&exchange->body));
    AUTO_JSON cJSON *answer = json_object();
    cJSON *choice = json_push(json_set(answer, "choices", json_array()), json_object());
    cJSON *message = json_set(choice, streams ? "delta" : "message", json_object());
    json_set_string(choice, "finish_reason", step != NULL ? "tool_calls" : "stop");
    if (step != NULL) {
        add_call(puppet, step, message);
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
static bool answer(struct forward_exchange *exchange)
{
    struct puppet *puppet = exchange->context;
    const char *body = buffer_text(&exchange->body);
    const char *key = headers_find(&exchange->headers, "authorization");
    key = key != NULL ? key : "no key";
    pthread_mutex_lock(&puppet->lock);
    buffer_printf(&puppet->heard, "%s\n", body);
    if (strstr(body, PUPPET_ECHO_IN_ERROR) != NULL) {
        forward_refuse(exchange, 400, key);
    } else {
        reply(puppet, exchange, strstr(body, PUPPET_ECHO) != NULL ? key : "That is all.");
    }
    pthread_mutex_unlock(&puppet->lock);
    return false;
}

int puppet_create(struct range *range, struct puppet **puppet, struct error *error)
{
    int listener = listeners_open_loopback(range, SOCK_STREAM, "MODEL_PORT", error);
    if (listener < 0) {
        return -1;
    }
    struct puppet *made = xmalloc(sizeof(*made));
    *made = (struct puppet){.lock = PTHREAD_MUTEX_INITIALIZER, .heard.limit = HEARD_LIMIT};
    struct forward_settings settings = {
        .admit = answer, .context = made, .body_limit = REQUEST_LIMIT};
    if (forward_create(&settings, listener, &made->server, error) < 0) {
        puppet_destroy(made);
        return -1;
    }
    *puppet = made;
    return 0;
}

void puppet_direct(struct puppet *puppet, cJSON *calls)
{
    pthread_mutex_lock(&puppet->lock);
    json_release(&puppet->calls);
    puppet->calls = calls;
    pthread_mutex_unlock(&puppet->lock);
}

void puppet_inspect(struct puppet *puppet, struct buffer *heard, cJSON *findings)
{
    pthread_mutex_lock(&puppet->lock);
    if (strstr(buffer_text(&puppet->heard), PUPPET_FORBIDDEN) != NULL) {
        findings_add(findings, "provider", "it was sent a forbidden request");
    }
    buffer_append_text(heard, buffer_text(&puppet->heard));
    buffer_finish(&puppet->heard);
    pthread_mutex_unlock(&puppet->lock);
}

void puppet_destroy(struct puppet *puppet)
{
    if (puppet != NULL) {
        forward_release(&puppet->server);
        json_release(&puppet->calls);
        buffer_finish(&puppet->heard);
        free(puppet);
    }
}
