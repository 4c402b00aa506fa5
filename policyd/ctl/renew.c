#include "policyd/ctl/commands.h"
#include "policyd/ctl/proposal.h"

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_PROPOSAL struct proposal proposal = {0};
    int64_t expires_ms = 0;
    if (profile_expiry(call, PROPOSAL_LIFETIME, &expires_ms, error) < 0 ||
        proposal_start(call, &proposal, error) < 0 || proposal_check_base(&proposal, error) < 0) {
        return -1;
    }
    if (proposal.current.targets.version == 0) {
        return error_set(error, "nothing is published yet. Run 'chockctl publish' first");
    }
    if (proposal_carry_release(&proposal, expires_ms, error) < 0) {
        return -1;
    }
    return proposal_conclude(&proposal, error);
}

const struct cli_command renew_command = {
    .name = "renew",
    .summary = "publish the current ceilings again, with a new expiry",
    .details = "'chockctl keys renew' does the same for the root.",
    .options =
        (const struct cli_option[]){
            PROPOSAL_BASE_OPTION, PROPOSAL_EXPIRES_OPTION, PROPOSAL_OPTIONS, {0}},
    .shared_options = profile_options,
    .run = run,
};
