#include "policyd/server/routes.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/cli/table.h"
#include "common/evidence/piece.h"
#include "common/http/api.h"
#include "common/tuf/metadata.h"
#include "policyd/console/ceiling.h"
#include "policyd/console/history.h"
#include "policyd/console/overview.h"
#include "policyd/console/session.h"
#include "policyd/console/sign_in.h"
#include "policyd/server/alerts.h"
#include "policyd/server/api_tokens.h"
#include "policyd/server/attestation.h"
#include "policyd/server/claim.h"
#include "policyd/server/commits.h"
#include "policyd/server/enrol.h"
#include "policyd/server/follower.h"
#include "policyd/server/heads.h"
#include "policyd/server/keys.h"
#include "policyd/server/lists.h"
#include "policyd/server/log.h"
#include "policyd/server/membership.h"
#include "policyd/server/monitoring.h"
#include "policyd/server/proofs.h"
#include "policyd/server/releases.h"
#include "policyd/server/retention.h"
#include "policyd/server/seals.h"
#include "policyd/server/shipped.h"
#include "policyd/server/sync.h"
#include "policyd/server/throttle.h"
#include "policyd/server/upload.h"

#include <string.h>

enum { SMALL_BODY = 16 << 10 };

static const char *const paging[] = {"after", "limit", NULL};
static const char *const recent[] = {"after", "limit", "since", NULL};
static const char *const filters[] = {"after",   "limit",  "unseen_since", "behind",
                                      "group",   "owner",  "release",      "troubled",
                                      "revoked", "search", "reads_below",  NULL};
static const char *const session_filters[] = {"after",  "limit",   "order",   "device", "owner",
                                              "user",   "project", "outcome", "since",  "until",
                                              "denied", "commit",  "search",  NULL};
static const char *const log_piece[] = {"session", "seal", "piece", NULL};
static const char *const log_page[] = {"session", "seal", "after", "limit", NULL};
static const char *const challenge[] = {"nonce", NULL};
static const char *const numbered[] = {"number", NULL};
static const char *const lookup[] = {"session", "commit", "seal", NULL};
static const char *const period[] = {"days", NULL};
static const char *const onward[] = {"after", NULL};
static const char *const binding[] = {"release", "group", NULL};
static const char *const trial[] = {"release", "group",      "action", "tool",
                                    "model",   "agent_kind", NULL};
static const char *const growth[] = {"since", "until", NULL};
static const char *const stretch[] = {"first", "limit", NULL};
static const char *const indexed[] = {"index", NULL};
static const char *const alert_filters[] = {"after", "limit", "kind", "device", "quiet", NULL};

static const struct route routes[] = {
    {"GET", "/v1/health", ACCESS_PUBLIC, 0, NULL, handle_health},
    {"GET", "/v1/ready", ACCESS_PUBLIC, 0, NULL, handle_ready},
    {"POST", "/v1/claim", ACCESS_PUBLIC, SMALL_BODY, NULL, handle_claim},
    {"POST", "/v1/enrol", ACCESS_PUBLIC, SMALL_BODY, NULL, handle_enrol},
    {"POST", "/v1/sync", ACCESS_DEVICE, SMALL_BODY, NULL, handle_sync},
    {"POST", "/v1/seals", ACCESS_DEVICE, API_SEALS_LIMIT, NULL, handle_seals},
    {"POST", "/v1/heads", ACCESS_DEVICE, API_SEALS_LIMIT, NULL, handle_heads},
    {"POST", "/v1/bundle", ACCESS_DEVICE, SMALL_BODY, NULL, handle_own_bundle},
    {"GET", "/v1/log", ACCESS_REVIEWER, 0, growth, handle_log},
    {"GET", "/v1/log/entries", ACCESS_REVIEWER, 0, stretch, handle_log_entries},
    {"GET", "/v1/log/receipt", ACCESS_REVIEWER, 0, indexed, handle_log_receipt},
    {"GET", "/v1/alerts", ACCESS_REVIEWER, 0, alert_filters, handle_alerts},
    {"GET", "/v1/alerts/evidence", ACCESS_REVIEWER, 0, numbered, handle_alert_evidence},
    {"POST", "/v1/alerts/dismiss", ACCESS_ADMIN, SMALL_BODY, NULL, handle_dismiss_alert},
    {"GET", "/v1/repository", ACCESS_REVIEWER, 0, NULL, handle_repository},
    {"GET", "/v1/devices", ACCESS_REVIEWER, 0, filters, handle_devices},
    {"GET", "/v1/sessions", ACCESS_REVIEWER, 0, session_filters, handle_sessions},
    {"POST", "/v1/sessions/log", ACCESS_DEVICE, PIECE_BODY_LIMIT, NULL, handle_upload},
    {"GET", "/v1/sessions/log", ACCESS_REVIEWER, 0, log_piece, handle_log_piece},
    {"GET", "/v1/sessions/events", ACCESS_REVIEWER, 0, log_page, handle_log_events},
    {"GET", "/v1/retention", ACCESS_REVIEWER, 0, NULL, handle_retention},
    {"POST", "/v1/retention", ACCESS_ADMIN, SMALL_BODY, NULL, handle_set_retention},
    {"GET", "/v1/seals", ACCESS_REVIEWER, 0, recent, handle_envelopes},
    {"GET", "/v1/attestation", ACCESS_REVIEWER, 0, lookup, handle_attestation},
    {"POST", "/v1/lookup", ACCESS_REVIEWER, LOOKUP_BODY_LIMIT, NULL, handle_lookup},
    {"GET", "/v1/signers", ACCESS_REVIEWER, 0, paging, handle_signers},
    {"GET", "/v1/audit", ACCESS_REVIEWER, 0, paging, handle_audit},
    {"GET", "/v1/metrics", ACCESS_REVIEWER, 0, NULL, handle_metrics},
    {"GET", "/v1/identity", ACCESS_PUBLIC, 0, challenge, handle_identity},
    {"GET", "/v1/releases", ACCESS_REVIEWER, 0, paging, handle_releases},
    {"GET", "/v1/release", ACCESS_REVIEWER, 0, numbered, handle_release},
    {"GET", "/v1/keys", ACCESS_ADMIN, 0, NULL, handle_keys},
    {"POST", "/v1/keys", ACCESS_ADMIN, SMALL_BODY, NULL, handle_new_key},
    {"POST", "/v1/releases", ACCESS_PUBLISHER, TUF_FILES_LIMIT, NULL, handle_publish},
    {"POST", "/v1/invites", ACCESS_ADMIN, SMALL_BODY, NULL, handle_invite},
    {"GET", "/v1/invites", ACCESS_ADMIN, 0, paging, handle_invites},
    {"POST", "/v1/invites/revoke", ACCESS_ADMIN, SMALL_BODY, NULL, handle_revoke_invite},
    {"POST", "/v1/devices/move", ACCESS_ADMIN, SMALL_BODY, NULL, handle_move_device},
    {"POST", "/v1/devices/revoke", ACCESS_ADMIN, SMALL_BODY, NULL, handle_revoke_device},
    {"GET", "/v1/tokens", ACCESS_ADMIN, 0, paging, handle_tokens},
    {"POST", "/v1/tokens", ACCESS_ADMIN, SMALL_BODY, NULL, handle_create_token},
    {"POST", "/v1/tokens/revoke", ACCESS_ADMIN, SMALL_BODY, NULL, handle_revoke_token},
    {"POST", "/v1/console/links", ACCESS_REVIEWER, SMALL_BODY, NULL, handle_console_link},
    {"POST", "/v1/console/sign-in", ACCESS_PUBLIC, SMALL_BODY, NULL, handle_sign_in},
    {"POST", "/v1/console/sign-out", ACCESS_PUBLIC, 0, NULL, handle_sign_out},
    {"GET", "/v1/console/viewer", ACCESS_REVIEWER, 0, NULL, handle_viewer},
    {"GET", "/v1/console/overview", ACCESS_REVIEWER, 0, period, handle_overview},
    {"GET", "/v1/console/ceiling", ACCESS_REVIEWER, 0, binding, handle_ceiling},
    {"GET", "/v1/console/decision", ACCESS_REVIEWER, 0, trial, handle_decision},
    {"GET", "/v1/console/history", ACCESS_REVIEWER, 0, onward, handle_history},
    {"GET", "/v1/console/session", ACCESS_REVIEWER, 0, lookup, handle_console_session},
};

char *routes_methods(const struct route *route)
{
    AUTO_STRINGS struct strings methods = {0};
    for (size_t index = 0; index < ARRAY_LENGTH(routes); index++) {
        if (text_equal(routes[index].path, route->path)) {
            strings_add(&methods, routes[index].method);
        }
    }
    return strings_join(&methods, ", ");
}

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
        AUTO_FREE char *methods = routes_methods(request->route);
        return request_fail(request, 405, error, "%s takes %s", path, methods);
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
    request->awaits_body = content_length > SMALL_BODY;
    return 0;
}

bool routes_may_block(const struct request *request)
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
    return route->access >= ACCESS_REVIEWER ? follower_catch_up(request->server->follower, error)
                                            : 0;
}

/* The act is done either way, and the follower tries again by itself. */
static void spread_acts(struct request *request)
{
    struct error error = {0};
    if (request->acts != NULL && follower_catch_up(request->server->follower, &error) < 0) {
        log_event(LEVEL_WARNING, "failure", NULL, "%s", error.message);
    }
}

bool routes_run(struct request *request)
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

static int list_routes(const struct cli_call *call, struct error *error)
{
    (void)error;
    AUTO_JSON cJSON *items = json_array();
    AUTO_TABLE struct table table = {0};
    table_init(&table, (const char *const[]){"METHOD", "PATH", "CALLER", "BODY LIMIT", NULL});
    for (const struct route *route = routes; route < routes + ARRAY_LENGTH(routes); route++) {
        AUTO_STRINGS struct strings parameters = {0};
        if (route->parameters != NULL) {
            strings_add_vector(&parameters, route->parameters);
        }
        cJSON *item = json_push(items, json_object());
        json_set_string(item, "method", route->method);
        json_set_string(item, "path", route->path);
        json_set_string(item, "caller", auth_role_name(route->access));
        json_set_integer(item, "body_limit", (int64_t)route->body_limit);
        json_set_strings(item, "parameters", &parameters);
        table_add(&table, "%s", route->method);
        table_add(&table, "%s", route->path);
        table_add(&table, "%s", auth_role_name(route->access));
        table_add(&table, "%zu", route->body_limit);
    }
    if (cli_flag(call, "json")) {
        output_json(items);
    } else {
        table_print(&table);
    }
    return 0;
}

const struct cli_command routes_command = {
    .name = "routes",
    .summary = "list the routes, who may call them, and their limits",
    .options = (const struct cli_option[]){{.name = "json", .help = "print a JSON array"}, {0}},
    .run = list_routes,
};
