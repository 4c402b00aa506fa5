/* Turning a command line into a session's "start" message. */
#include "agentd/ui/lines/client.h"

#include "agentd/protocol/session_messages.h"
#include "agentd/session/apply/kept_work.h"
#include "agentd/session/workspace/project.h"
#include "agentd/state/host_client.h"
#include "agentd/state/policy_files.h"
#include "common/base/channel.h"
#include "common/base/clock.h"

#include <unistd.h>

enum { DEFAULT_MAX_TURNS = 200, MOST_TURNS = 1000000 };

int client_make_request(const char *kind, cJSON **request, struct error *error)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if (directory == NULL) {
        return error_errno(error, "cannot find the current directory");
    }
    AUTO_STRINGS struct strings environment = {0};
    strings_add_vector(&environment, (const char *const *)environ);
    *request = message_body(MESSAGE_START);
    json_set_string(*request, "kind", kind);
    json_set_bytes(*request, "directory", directory);
    json_set_bytes_list(*request, "environment", &environment);
    return 0;
}

int client_read_policy_options(const struct cli_call *call, cJSON *request, struct error *error)
{
    AUTO_POLICY_OPTIONS struct policy_options options = {0};
    if (policy_options_read(call, &options, error) < 0) {
        return -1;
    }
    json_set(request, "policy", policy_options_to_json(&options));
    return 0;
}

int client_read_duration(const struct cli_call *call, const char *option, cJSON *request,
                         const char *key, struct error *error)
{
    const char *text = cli_value(call, option);
    int64_t duration_ms = 0;
    if (text == NULL) {
        return 0;
    }
    if (!clock_parse_duration(text, &duration_ms) || duration_ms == 0) {
        return error_set(error, "--%s takes a duration such as 30s, 10m or 2h, not '%s'", option,
                         text);
    }
    json_set_integer(request, key, duration_ms);
    return 0;
}

int client_read_approval_option(const struct cli_call *call, cJSON *request, struct error *error)
{
    return client_read_duration(call, "approval-timeout", request, "approval_timeout_ms", error);
}

static int read_resumption(const struct cli_call *call, cJSON *request, struct error *error)
{
    const char *session = cli_value(call, "session");
    uint64_t turn = 0;
    if (cli_flag(call, "continue") && session != NULL) {
        return error_set(error, "give either --continue or --session");
    }
    session = cli_flag(call, "continue") ? "last" : session;
    if (session == NULL && cli_flag(call, "from-turn")) {
        return error_set(error, "--from-turn needs --continue or --session");
    }
    if (session != NULL && cli_flag(call, "clean")) {
        return error_set(error, "--clean starts a new copy, and a resumed session keeps its own");
    }
    if (cli_number(call, "from-turn", 0, INT32_MAX, &turn, error) < 0) {
        return -1;
    }
    if (cli_flag(call, "from-turn")) {
        json_set_integer(request, "from_turn", (int64_t)turn);
    }
    json_set_string(request, "resume", session);
    return 0;
}

int client_make_run_request(const struct cli_call *call, cJSON **request, struct error *error)
{
    AUTO_JSON cJSON *made = NULL;
    uint64_t max_turns = DEFAULT_MAX_TURNS;
    if (client_make_request("run", &made, error) < 0 ||
        client_read_policy_options(call, made, error) < 0 ||
        client_read_approval_option(call, made, error) < 0 ||
        cli_number(call, "max-turns", 1, MOST_TURNS, &max_turns, error) < 0 ||
        read_resumption(call, made, error) < 0) {
        return -1;
    }
    json_set_integer(made, "max_turns", (int64_t)max_turns);
    json_set_string(made, "provider", cli_value(call, "provider"));
    json_set_string(made, "model", cli_value(call, "model"));
    json_set_bool(made, "clean", cli_flag(call, "clean"));
    json_set_bool(made, "read_only", cli_flag(call, "read-only"));
    json_set_bool(made, "trace_files", cli_flag(call, "trace-files"));
    *request = STEAL(made);
    return 0;
}

/* The new log names the old one's head, so a log that a crash left open is sealed first. */
static int find_sealed(const char *name, struct session_record *record, struct error *error)
{
    AUTO_FREE char *root = NULL;
    AUTO_HOST_PLACE struct host_place place = {0};
    AUTO_SESSION_RECORD struct session_record found = {0};
    if (project_find_root(".", &root, error) < 0 || host_place_find(&place, error) < 0 ||
        kept_find_session(&place, root, name, &found, error) < 0) {
        return -1;
    }
    if (found.status == SESSION_RUNNING) {
        return error_set(error, "session %s is still running", found.id);
    }
    struct verdict verdict = {0};
    if ((found.status == SESSION_CRASHED && host_seal_session(found.id, error) < 0) ||
        host_find_session(&place, root, found.id, record, error) < 0 ||
        host_verify_session(&place, record, &verdict, error) < 0) {
        return -1;
    }
    if (verdict.kind != VERDICT_INTACT) {
        return error_set(
            error, "session %s does not verify: %s. Its work can still be read with: chock diff %s",
            found.id, verdict.reason.message, found.id);
    }
    return 0;
}

int client_make_apply_request(const struct cli_call *call, const char *session, cJSON **request,
                              struct error *error)
{
    AUTO_SESSION_RECORD struct session_record record = {0};
    AUTO_JSON cJSON *made = NULL;
    if (client_make_request("apply", &made, error) < 0 ||
        client_read_policy_options(call, made, error) < 0 ||
        client_read_approval_option(call, made, error) < 0 ||
        find_sealed(session, &record, error) < 0) {
        return -1;
    }
    cJSON *parent = json_set(made, "parent", json_object());
    json_set_string(parent, "session", record.id);
    json_set_string(parent, "head", record.head);
    *request = STEAL(made);
    return 0;
}
