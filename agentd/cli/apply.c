/* `chock apply`: lands the work that a session kept, as a new session. */
#include "agentd/cli/commands.h"

#include "agentd/apply/kept.h"
#include "agentd/client/client.h"
#include "agentd/config/load.h"
#include "agentd/host/connect.h"
#include "agentd/workspace/project.h"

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

static int run_apply(const struct cli_call *call, struct error *error)
{
    AUTO_SESSION_RECORD struct session_record record = {0};
    AUTO_JSON cJSON *request = NULL;
    if (client_make_request("apply", &request, error) < 0 ||
        client_read_policy_options(call, request, error) < 0 ||
        client_read_approval_option(call, request, error) < 0 ||
        find_sealed(call->arguments.items[0], &record, error) < 0) {
        return -1;
    }
    cJSON *parent = json_set(request, "parent", json_object());
    json_set_string(parent, "session", record.id);
    json_set_string(parent, "head", record.head);
    json_set_bool(request, "yes", cli_flag(call, "yes"));
    json_set_bool(request, "worktree", cli_flag(call, "worktree"));
    return client_run(request, error);
}

const struct cli_command apply_command = {
    .name = "apply",
    .arguments = "ID",
    .summary = "land the work that a session kept",
    .details = KEPT_ID_DETAILS "\nIt is a new session, decided under today's policy.\nExit 0: the "
                               "work landed, at least at its ref; 1: it failed; 3: it was refused.",
    .options =
        (const struct cli_option[]){
            {.name = "yes", .help = "answer yes if the policy asks; a deny still holds"},
            {.name = "worktree", .help = "merge the change into the working files, with no commit"},
            CLIENT_APPROVAL_OPTION,
            {0},
        },
    .shared_options = policy_cli_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_apply,
};
