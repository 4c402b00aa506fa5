#include "agentd/session/mcp/rpc.h"

#include "agentd/session/model/json_repair.h"
#include "common/base/clock.h"
#include "common/base/redact.h"
#include "common/base/text.h"

#include <errno.h>
#include <string.h>

#define META "io.modelcontextprotocol/"

enum {
    METHOD_NOT_FOUND = -32601,
    UNREAD_LIMIT = 1 << 20, /* A server that reads nothing gets no more answers. */
};

static void queue(struct rpc *rpc, cJSON *message)
{
    json_set_string(message, "jsonrpc", "2.0");
    json_write(child_input(rpc->child), message);
    buffer_append_byte(child_input(rpc->child), '\n');
}

void rpc_notify(struct rpc *rpc, const char *method, cJSON *parameters)
{
    AUTO_JSON cJSON *message = json_object();
    json_set_string(message, "method", method);
    if (parameters != NULL) {
        json_set(message, "params", parameters);
    }
    queue(rpc, message);
}

cJSON *rpc_client_info(void)
{
    cJSON *info = json_object();
    json_set_string(info, "name", "chock");
    json_set_string(info, "version", CHOCK_VERSION);
    return info;
}

static void queue_request(struct rpc *rpc, const struct rpc_request *request)
{
    AUTO_JSON cJSON *message = json_object();
    json_set_integer(message, "id", ++rpc->last_id);
    json_set_string(message, "method", request->method);
    cJSON *parameters =
        json_set(message, "params",
                 request->parameters != NULL ? json_copy(request->parameters) : json_object());
    if (rpc->is_modern) {
        cJSON *meta = json_set(parameters, "_meta", json_object());
        json_set_string(meta, META "protocolVersion", RPC_MODERN_VERSION);
        json_set(meta, META "clientCapabilities", json_object());
        json_set(meta, META "clientInfo", rpc_client_info());
    }
    queue(rpc, message);
}

/* We offer a server nothing: no sampling, no roots and no questions to the user. */
static void answer_server(struct rpc *rpc, const cJSON *request)
{
    if (json_get(request, "id") == NULL || child_input(rpc->child)->length > UNREAD_LIMIT) {
        return;
    }
    AUTO_JSON cJSON *answer = json_object();
    json_set(answer, "id", json_copy(json_get(request, "id")));
    if (text_equal(json_string(request, "method"), "ping")) {
        json_set(answer, "result", json_object());
    } else {
        cJSON *failure = json_set(answer, "error", json_object());
        json_set_integer(failure, "code", METHOD_NOT_FOUND);
        json_set_string(failure, "message", "Method not found");
    }
    queue(rpc, answer);
}

/* Gives the line's message if it answers the latest request. Servers print stray lines too. */
static cJSON *read_line(struct rpc *rpc, const char *line, size_t length)
{
    AUTO_JSON cJSON *message = NULL;
    struct error stray = {0};
    if (repair_parse(line, length, &message, &stray) < 0) {
        return NULL;
    }
    if (json_get(message, "method") != NULL) {
        answer_server(rpc, message);
        return NULL;
    }
    return json_integer(message, "id", -1) == rpc->last_id ? STEAL(message) : NULL;
}

static cJSON *read_lines(struct rpc *rpc)
{
    struct buffer *output = child_output(rpc->child);
    const char *text = buffer_text(output);
    const char *end = NULL;
    cJSON *answer = NULL;
    size_t start = 0;
    while (answer == NULL &&
           (end = memchr(text + rpc->scanned, '\n', output->length - rpc->scanned)) != NULL) {
        answer = rpc->skipping ? NULL : read_line(rpc, text + start, (size_t)(end - text) - start);
        rpc->skipping = false;
        start = (size_t)(end - text) + 1;
        rpc->scanned = start;
    }
    if (start > 0 || rpc->skipping) {
        buffer_consume(output, rpc->skipping ? output->length : start);
    }
    rpc->scanned = answer != NULL ? 0 : output->length;
    return answer;
}

static int await_answer(struct rpc *rpc, const struct rpc_request *request, cJSON **answer,
                        struct error *error)
{
    int64_t deadline_ms = clock_monotonic_ms() + request->timeout_ms;
    while ((*answer = read_lines(rpc)) == NULL) {
        if (child_output(rpc->child)->length > RPC_MESSAGE_LIMIT) {
            rpc->skipping = true;
            error_set(error, "it sent a message of more than %d bytes", RPC_MESSAGE_LIMIT);
            error->number = EFBIG;
            return -1;
        }
        if (client_link_is_cancelled(request->clients)) {
            error_set(error, "the session was interrupted");
            return error_mark(error, ERROR_CANCELLED);
        }
        if (clock_monotonic_ms() >= deadline_ms) {
            error_set(error, "it did not answer %s within %lld seconds", request->method,
                      (long long)request->timeout_ms / 1000);
            return error_mark(error, ERROR_TIMED_OUT);
        }
        if (!child_pump(rpc->child)) {
            child_stop(rpc->child, 0);
            AUTO_FREE char *ending = child_describe_ending(rpc->child);
            error_set(error, "%s", ending);
            error->number = EPIPE;
            return -1;
        }
    }
    return 0;
}

int rpc_call(struct rpc *rpc, const struct rpc_request *request, cJSON **result,
             struct error *error)
{
    AUTO_JSON cJSON *answer = NULL;
    queue_request(rpc, request);
    if (await_answer(rpc, request, &answer, error) < 0) {
        return -1;
    }
    redact_json(rpc->secrets, answer);
    if (!cJSON_IsObject(json_get(answer, "result"))) {
        const cJSON *failure = json_get(answer, "error");
        error_set(error, "it answered %s with error %lld: %.1000s", request->method,
                  (long long)json_integer(failure, "code", 0),
                  json_string_or(failure, "message", "no result"));
        return error_mark(error, ERROR_ANSWERED);
    }
    *result = cJSON_DetachItemFromObjectCaseSensitive(answer, "result");
    return 0;
}
