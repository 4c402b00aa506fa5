#include "policyd/main/routes.h"

#include "common/cli/output.h"
#include "common/cli/table.h"
#include "common/evidence/piece.h"
#include "common/http/api.h"
#include "common/tuf/metadata.h"
#include "policyd/api/alerts.h"
#include "policyd/api/attestation.h"
#include "policyd/api/claim.h"
#include "policyd/api/commit_lookup.h"
#include "policyd/api/devices.h"
#include "policyd/api/enrol.h"
#include "policyd/api/heads.h"
#include "policyd/api/keys.h"
#include "policyd/api/lists.h"
#include "policyd/api/log_proofs.h"
#include "policyd/api/releases.h"
#include "policyd/api/retention.h"
#include "policyd/api/seals.h"
#include "policyd/api/session_log_read.h"
#include "policyd/api/session_log_upload.h"
#include "policyd/api/sync.h"
#include "policyd/api/tokens.h"
#include "policyd/console/ceiling.h"
#include "policyd/console/history.h"
#include "policyd/console/overview.h"
#include "policyd/console/session.h"
#include "policyd/console/sign_in.h"
#include "policyd/http/auth.h"
#include "policyd/http/monitoring.h"
#include "policyd/http/router.h"

enum { SMALL_BODY = ROUTER_SMALL_BODY };

static const char *const paging[] = {"after", "limit", NULL};
static const char *const recent[] = {"after", "limit", "since", NULL};
static const char *const device_filters[] = {"after",   "limit",  "unseen_since", "behind",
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
static const char *const after_only[] = {"after", NULL};
static const char *const ceiling_choice[] = {"release", "group", NULL};
static const char *const decision_inputs[] = {"release", "group",      "action", "tool",
                                              "model",   "agent_kind", NULL};
static const char *const log_sizes[] = {"since", "until", NULL};
static const char *const entry_range[] = {"first", "limit", NULL};
static const char *const indexed[] = {"index", NULL};
static const char *const alert_filters[] = {"after", "limit", "kind", "device", "quiet", NULL};

const struct route routes[] = {
    {"GET", "/v1/health", ACCESS_PUBLIC, 0, NULL, handle_health},
    {"GET", "/v1/ready", ACCESS_PUBLIC, 0, NULL, handle_ready},
    {"POST", "/v1/claim", ACCESS_PUBLIC, SMALL_BODY, NULL, handle_claim},
    {"POST", "/v1/enrol", ACCESS_PUBLIC, SMALL_BODY, NULL, handle_enrol},
    {"POST", "/v1/sync", ACCESS_DEVICE, SMALL_BODY, NULL, handle_sync},
    {"POST", "/v1/seals", ACCESS_DEVICE, API_SEALS_LIMIT, NULL, handle_seals},
    {"POST", "/v1/heads", ACCESS_DEVICE, API_SEALS_LIMIT, NULL, handle_heads},
    {"POST", "/v1/bundle", ACCESS_DEVICE, SMALL_BODY, NULL, handle_own_bundle},
    {"GET", "/v1/log", ACCESS_REVIEWER, 0, log_sizes, handle_log},
    {"GET", "/v1/log/entries", ACCESS_REVIEWER, 0, entry_range, handle_log_entries},
    {"GET", "/v1/log/receipt", ACCESS_REVIEWER, 0, indexed, handle_log_receipt},
    {"GET", "/v1/alerts", ACCESS_REVIEWER, 0, alert_filters, handle_alerts},
    {"GET", "/v1/alerts/evidence", ACCESS_REVIEWER, 0, numbered, handle_alert_evidence},
    {"POST", "/v1/alerts/dismiss", ACCESS_ADMIN, SMALL_BODY, NULL, handle_dismiss_alert},
    {"GET", "/v1/repository", ACCESS_REVIEWER, 0, NULL, handle_repository},
    {"GET", "/v1/devices", ACCESS_REVIEWER, 0, device_filters, handle_devices},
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
    {"GET", "/v1/console/ceiling", ACCESS_REVIEWER, 0, ceiling_choice, handle_ceiling},
    {"GET", "/v1/console/decision", ACCESS_REVIEWER, 0, decision_inputs, handle_decision},
    {"GET", "/v1/console/history", ACCESS_REVIEWER, 0, after_only, handle_history},
    {"GET", "/v1/console/session", ACCESS_REVIEWER, 0, lookup, handle_console_session},
    {0},
};

static int list_routes(const struct cli_call *call, struct error *error)
{
    (void)error;
    AUTO_JSON cJSON *items = json_array();
    AUTO_TABLE struct table table = {0};
    table_init(&table, (const char *const[]){"METHOD", "PATH", "CALLER", "BODY LIMIT", NULL});
    for (const struct route *route = routes; route->path != NULL; route++) {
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
