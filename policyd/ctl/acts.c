#include "policyd/ctl/commands.h"
#include "policyd/ctl/listing.h"
#include "policyd/ctl/profile.h"

static const struct listing_column columns[] = {
    {"TIME", "time"},       {"ACTOR", "actor"},   {"ACT", "act"},
    {"SUBJECT", "subject"}, {"DETAIL", "detail"}, {0},
};

static int run(const struct cli_call *call, struct error *error)
{
    return listing_run(call, "/v1/audit", columns, "nothing has been done yet", error);
}

const struct cli_command acts_command = {
    .name = "acts",
    .summary = "list the audit table: every administrative act",
    .options = listing_options,
    .shared_options = profile_options,
    .run = run,
};
