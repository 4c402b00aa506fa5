/* `chock apply`: lands the work that a session kept, as a new session. */
#include "agentd/cli/commands.h"

#include "agentd/session/apply/kept_work.h"
#include "agentd/state/policy_files.h"
#include "agentd/ui/lines/client.h"

static int run_apply(const struct cli_call *call, struct error *error)
{
    AUTO_START_REQUEST struct start_request request = {0};
    if (client_make_apply_request(call, call->arguments.items[0], &request, error) < 0) {
        return -1;
    }
    request.yes = cli_flag(call, "yes");
    request.worktree = cli_flag(call, "worktree");
    return client_run(&request, error);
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
