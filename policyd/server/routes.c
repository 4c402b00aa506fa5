#include "policyd/server/routes.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/http/api.h"
#include "common/tuf/metadata.h"
#include "policyd/server/attestation.h"
#include "policyd/server/claim.h"
#include "policyd/server/enrol.h"
#include "policyd/server/lists.h"
#include "policyd/server/releases.h"
#include "policyd/server/seals.h"
#include "policyd/server/sync.h"

#include <string.h>

enum { SMALL_BODY = 16 << 10 };

static int handle_health(struct request *request, struct error *error)
{
    (void)error;
    json_set_string(request_answer(request), "status", "ok");
    return 0;
}

static const char *const paging[] = {"after", "limit", NULL};
static const char *const recent[] = {"after", "limit", "since", NULL};
static const char *const lookup[] = {"session", "commit", "seal", NULL};

static const struct route routes[] = {
    {"GET", "/v1/health", ACCESS_PUBLIC, 0, NULL, handle_health},
    {"POST", "/v1/claim", ACCESS_PUBLIC, SMALL_BODY, NULL, handle_claim},
    {"POST", "/v1/enrol", ACCESS_PUBLIC, SMALL_BODY, NULL, handle_enrol},
    {"POST", "/v1/sync", ACCESS_DEVICE, SMALL_BODY, NULL, handle_sync},
    {"POST", "/v1/seals", ACCESS_DEVICE, API_SEALS_LIMIT, NULL, handle_seals},
    {"GET", "/v1/repository", ACCESS_REVIEWER, 0, NULL, handle_repository},
    {"GET", "/v1/devices", ACCESS_REVIEWER, 0, paging, handle_devices},
    {"GET", "/v1/sessions", ACCESS_REVIEWER, 0, paging, handle_sessions},
    {"GET", "/v1/seals", ACCESS_REVIEWER, 0, recent, handle_envelopes},
    {"GET", "/v1/attestation", ACCESS_REVIEWER, 0, lookup, handle_attestation},
    {"POST", "/v1/releases", ACCESS_PUBLISHER, TUF_FILES_LIMIT, NULL, handle_publish},
    {"POST", "/v1/invites", ACCESS_ADMIN, SMALL_BODY, NULL, handle_invite},
};

static int find_route(struct request *request, struct error *error)
{
    AUTO_FREE char *path = xstrndup(request->target, strcspn(request->target, "?"));
    for (size_t index = 0; index < ARRAY_LENGTH(routes); index++) {
        if (text_equal(routes[index].path, path)) {
            request->route = &routes[index];
            if (text_equal(routes[index].method, request->method)) {
                return 0;
            }
        }
    }
    if (request->route != NULL) {
        return request_fail(request, 405, error, "%s takes %s", path, request->route->method);
    }
    return request_fail(request, 404, error, "there is no route %.200s", path);
}

int routes_admit(struct request *request, size_t content_length, struct error *error)
{
    if (find_route(request, error) < 0) {
        return -1;
    }
    const struct route *route = request->route;
    if (content_length > route->body_limit) {
        return request_fail(request, 413, error, "%s takes a body of at most %zu bytes",
                            route->path, route->body_limit);
    }
    return content_length > SMALL_BODY ? auth_check(request, route->access, error) : 0;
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

static int prepare(struct request *request, struct error *error)
{
    const struct route *route = request->route;
    if (auth_check(request, route->access, error) < 0 ||
        auth_check_content(request, route->access, error) < 0 ||
        request_parse_query(request, route->parameters, error) < 0) {
        return -1;
    }
    return route->body_limit != 0 ? parse_body(request, error) : 0;
}

void routes_run(struct request *request)
{
    struct error error = {0};
    if ((!request->was_held && prepare(request, &error) < 0) ||
        request->route->handle(request, &error) < 0) {
        request_answer_error(request, &error);
    } else if (request->answer != NULL) {
        request->status = 200;
    } else if (request->hold_until_ms <= clock_monotonic_ms()) {
        request->status = 204;
    }
}
