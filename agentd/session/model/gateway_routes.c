#include "agentd/session/model/gateway_routes.h"

#include "common/base/text.h"

#include <string.h>

#define PREFIX "/v1/"

static const struct api_route routes[] = {
    {"messages", PROTOCOL_MESSAGES, false},
    {"messages/count_tokens", PROTOCOL_MESSAGES, true},
    {"chat/completions", PROTOCOL_CHAT, false},
    {"responses", PROTOCOL_RESPONSES, false},
};

const struct api_route *api_find_route(const char *target)
{
    AUTO_FREE char *path = xstrndup(target, strcspn(target, "?"));
    for (size_t index = 0; index < ARRAY_LENGTH(routes); index++) {
        if (text_starts_with(path, PREFIX) &&
            text_equal(path + strlen(PREFIX), routes[index].path)) {
            return &routes[index];
        }
    }
    return NULL;
}

static const char *error_type(long status)
{
    switch (status) {
    case 401:
        return "authentication_error";
    case 402:
        return "billing_error";
    case 403:
        return "permission_error";
    case 404:
        return "not_found_error";
    case 413:
        return "request_too_large";
    default:
        return status < 500 ? "invalid_request_error" : "api_error";
    }
}

cJSON *api_error(enum protocol protocol, long status, const char *message)
{
    cJSON *body = json_object();
    if (protocol == PROTOCOL_MESSAGES) {
        json_set_string(body, "type", "error");
    }
    cJSON *error = json_set(body, "error", json_object());
    json_set_string(error, "type", error_type(status));
    json_set_string(error, "message", message);
    if (protocol != PROTOCOL_MESSAGES) {
        json_set(error, "param", NULL);
        json_set_string(error, "code", status == 402 ? "insufficient_quota" : NULL);
    }
    return body;
}
