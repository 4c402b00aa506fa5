#include "policyd/http/router.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "policyd/http/auth.h"
#include "policyd/http/diagnostics.h"
#include "policyd/http/monitoring.h"
#include "policyd/http/throttle.h"

#include <string.h>

char *router_methods(const struct request *request)
{
    AUTO_STRINGS struct strings methods = {0};
    for (const struct route *route = request->server->routes; route->path != NULL; route++) {
        if (text_equal(route->path, request->route->path)) {
            strings_add(&methods, route->method);
        }
    }
    return strings_join(&methods, ", ");
}

static int find_route(struct request *request, struct error *error)
{
    AUTO_FREE char *path = xstrndup(request->target, strcspn(request->target, "?"));
    for (const struct route *route = request->server->routes; route->path != NULL; route++) {
        if (text_equal(route->path, path)) {
            request->route = route;
            if (text_equal(route->method, request->method)) {
                return 0;
            }
        }
    }
    if (request->route != NULL) {
        AUTO_FREE char *methods = router_methods(request);
        return request_fail(request, 405, error, "%s takes %s", path, methods);
    }
    return request_fail(request, 404, error, "there is no route %.200s", path);
}

int router_admit(struct request *request, size_t content_length, struct error *error)
{
    if (find_route(request, error) < 0) {
        return -1;
    }
    const struct route *route = request->route;
    if (content_length > route->body_limit) {
        return request_fail(request, 413, error, "%s takes a body of at most %zu bytes",
                            route->path, route->body_limit);
    }
    request->awaits_body = content_length > ROUTER_SMALL_BODY;
    return 0;
}

bool router_may_block(const struct request *request)
{
    return request->route->handle != handle_health;
}

static int parse_body(struct request *request, struct error *error)
{
    const struct buffer *content = &request->content;
    if (json_parse(buffer_text(content), content->length, &request->body, error) < 0) {
        error_wrap(error, "the body is not JSON");
        return request_refuse(request, 400);
    }
    if (!cJSON_IsObject(request->body)) {
        return request_fail(request, 400, error, "the body must be a JSON object");
    }
    buffer_finish(&request->content);
    return 0;
}

/* Probes are exempt. A whole office may share an address, so a known caller is counted by name. */
static int check_rate(struct request *request, struct error *error)
{
    const struct route *route = request->route;
    const char *kind = "address";
    const char *name = request->peer;
    if (route->access == ACCESS_DEVICE) {
        kind = "device";
        name = json_string_or(request->caller, "id", "");
    } else if (route->access != ACCESS_PUBLIC) {
        kind = "token";
        name = json_string_or(request->caller, "name", "");
    } else if (route->handle == handle_health || route->handle == handle_ready) {
        return 0;
    }
    if (!throttle_admit(request->server->throttle, kind, name)) {
        return request_fail(request, 429, error, "too many requests from this %s: wait a second",
                            kind);
    }
    return 0;
}

static int prepare(struct request *request, struct error *error)
{
    const struct route *route = request->route;
    if (auth_check(request, route->access, error) < 0 ||
        auth_check_content(request, route->access, error) < 0 || check_rate(request, error) < 0 ||
        request_parse_query(request, route->parameters, error) < 0 ||
        (route->body_limit != 0 && parse_body(request, error) < 0)) {
        return -1;
    }
    /* People see their own writes, whichever replica took them. */
    return route->access >= ACCESS_REVIEWER ? request->server->catch_up(request->server, error) : 0;
}

/* The act is done either way, and the replica catches up later by itself. */
static void spread_acts(struct request *request)
{
    struct error error = {0};
    if (request->acts != NULL && request->server->catch_up(request->server, &error) < 0) {
        diagnostic(LEVEL_WARNING, "failure", NULL, "%s", error.message);
    }
}

bool router_run(struct request *request)
{
    struct error error = {0};
    if (request->awaits_body) {
        request->awaits_body = false;
        if (auth_check(request, request->route->access, &error) < 0) {
            request_answer_error(request, &error);
        }
        return false;
    }
    if ((!request->was_held && prepare(request, &error) < 0) ||
        request->route->handle(request, &error) < 0) {
        request_answer_error(request, &error);
    } else if (request->answer != NULL || request->text_type != NULL) {
        request->status = 200;
    } else if (request->hold_until_ms <= clock_monotonic_ms()) {
        request->status = 204;
    }
    spread_acts(request);
    return request->status == 0;
}
