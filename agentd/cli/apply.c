/* `chock apply`: lands the work that a session kept, as a new session. */
#include "agentd/cli/commands.h"

#include "agentd/protocol/commit_message.h"
#include "agentd/session/apply/included.h"
#include "agentd/session/apply/kept_work.h"
#include "agentd/state/policy_files.h"
#include "agentd/ui/lines/client.h"
#include "common/base/text.h"

#include <string.h>

static int read_options(const struct cli_call *call, const char *root,
                        struct start_request *request, struct error *error)
{
    AUTO_STRINGS struct strings typed = {0};
    cli_values(call, "include", &typed);
    request->yes = cli_flag(call, "yes");
    request->worktree = cli_flag(call, "worktree");
    text_replace(&request->message, cli_value(call, "message"));
    if (request->message != NULL && request->worktree) {
        return error_set(error, "--worktree makes no commit, so it takes no --message");
    }
    if (request->message != NULL && (text_trim(request->message)[0] == '\0' ||
                                     strlen(request->message) > COMMIT_MESSAGE_MAX_BYTES)) {
        return error_set(error, "--message takes some text, of at most %d KiB",
                         COMMIT_MESSAGE_MAX_BYTES >> 10);
    }
    return included_resolve(root, &typed, &request->include, error);
}

static int run_apply(const struct cli_call *call, struct error *error)
{
    AUTO_START_REQUEST struct start_request request = {0};
    AUTO_FREE char *root = NULL;
    if (project_find_root(".", &root, error) < 0) {
        return -1;
    }
    int status = client_make_apply_request(call, call->arguments.items[0],
                                           cli_flag(call, "include"), &request, error) < 0 ||
                         read_options(call, root, &request, error) < 0
                     ? -1
                     : client_run(&request, error);
    return status < 0 ? kept_advise_on_room(root, error) : status;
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
            {.name = "message", .value = "TEXT", .help = "the commit message of uncommitted work"},
            {.name = "include",
             .value = "PATH",
             .help = "also take this file or directory that was left behind",
             .repeats = true},
            CLIENT_APPROVAL_OPTION,
            {0},
        },
    .shared_options = policy_cli_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_apply,
};
