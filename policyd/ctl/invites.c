#include "common/cli/output.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/listing.h"
#include "policyd/ctl/profile.h"

static const struct listing_column columns[] = {
    {"INVITE", "id"}, {"OWNER", "owner"},     {"GROUPS", "groups"},   {"USED", "used"},
    {"USES", "uses"}, {"EXPIRES", "expires"}, {"REVOKED", "revoked"}, {0},
};

static int run_list(const struct cli_call *call, struct error *error)
{
    return listing_run(call, "/v1/invites", columns, "'chockctl invite' has made none yet", error);
}

static int run_revoke(const struct cli_call *call, struct error *error)
{
    AUTO_JSON cJSON *request = json_object();
    json_set_string(request, "id", call->arguments.items[0]);
    if (listing_post(call, "/v1/invites/revoke", request, error) < 0) {
        return -1;
    }
    output_line("Revoked invite %s", call->arguments.items[0]);
    return 0;
}

static const struct cli_command revocation = {
    .name = "revoke",
    .arguments = "INVITE",
    .summary = "let no further device enrol with an invite",
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_revoke,
};

const struct cli_command invites_command = {
    .name = "invites",
    .summary = "list and revoke invites",
    .options = listing_options,
    .shared_options = profile_options,
    .subcommands = (const struct cli_command *const[]){&revocation, NULL},
    .run = run_list,
};
