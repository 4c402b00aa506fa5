/* Turning a command line into a session's "start" message. */
#include "agentd/ui/lines/client.h"

#include "agentd/session/apply/kept_work.h"
#include "agentd/session/workspace/project.h"
#include "agentd/state/host_client.h"
#include "agentd/state/policy_files.h"
#include "common/base/clock.h"

#include <unistd.h>

enum { DEFAULT_MAX_TURNS = 200, MOST_TURNS = 1000000 };

static char *copy_or_null(const char *text)
{
    return text != NULL ? xstrdup(text) : NULL;
}

int client_read_duration(const struct cli_call *call, const char *option, int64_t *duration_ms,
                         struct error *error)
{
    const char *text = cli_value(call, option);
    if (text != NULL && (!clock_parse_duration(text, duration_ms) || *duration_ms == 0)) {
        return error_set(error, "--%s takes a duration such as 30s, 10m or 2h, not '%s'", option,
                         text);
    }
    return 0;
}

int client_make_request(const char *kind, const struct cli_call *call,
                        struct start_request *request, struct error *error)
{
    AUTO_POLICY_OPTIONS struct policy_options options = {0};
    *request = (struct start_request){.kind = xstrdup(kind), .from_turn = -1};
    request->directory = getcwd(NULL, 0);
    if (request->directory == NULL) {
        return error_errno(error, "cannot find the current directory");
    }
    if (policy_options_read(call, &options, error) < 0) {
        return -1;
    }
    request->policy = policy_options_to_json(&options);
    strings_add_vector(&request->environment, (const char *const *)environ);
    return client_read_duration(call, "approval-timeout", &request->approval_timeout_ms, error);
}

void client_read_sandbox_options(const struct cli_call *call, struct start_request *request)
{
    request->provider = copy_or_null(cli_value(call, "provider"));
    request->model = copy_or_null(cli_value(call, "model"));
    request->clean = cli_flag(call, "clean");
    request->read_only = cli_flag(call, "read-only");
    request->trace_files = cli_flag(call, "trace-files");
}

static int read_resumption(const struct cli_call *call, struct start_request *request,
                           struct error *error)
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
    request->from_turn = cli_flag(call, "from-turn") ? (int64_t)turn : -1;
    request->resume = copy_or_null(session);
    return 0;
}

int client_make_run_request(const struct cli_call *call, struct start_request *request,
                            struct error *error)
{
    uint64_t max_turns = DEFAULT_MAX_TURNS;
    if (client_make_request("run", call, request, error) < 0 ||
        cli_number(call, "max-turns", 1, MOST_TURNS, &max_turns, error) < 0) {
        return -1;
    }
    request->max_turns = (int64_t)max_turns;
    client_read_sandbox_options(call, request);
    return read_resumption(call, request, error) < 0 ? -1
                                                     : workspace_options_read(call, request, error);
}

/* The new log names the old one's head, so a log that a crash left open is sealed first. */
static int find_sealed(const char *name, bool with_output, struct session_record *record,
                       struct error *error)
{
    AUTO_FREE char *root = NULL;
    AUTO_HOST_PLACE struct host_place place = {0};
    AUTO_SESSION_RECORD struct session_record found = {0};
    if (project_find_root(".", &root, error) < 0 || host_place_find(&place, error) < 0 ||
        kept_find(&place, root, name, with_output, &found, error) < 0) {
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

int client_make_apply_request(const struct cli_call *call, const char *session, bool with_output,
                              struct start_request *request, struct error *error)
{
    AUTO_SESSION_RECORD struct session_record record = {0};
    if (client_make_request("apply", call, request, error) < 0 ||
        find_sealed(session, with_output, &record, error) < 0) {
        return -1;
    }
    request->kept_session = xstrdup(record.id);
    request->kept_head = xstrdup(record.head);
    return 0;
}
