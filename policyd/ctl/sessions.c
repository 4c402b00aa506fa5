#include "policyd/ctl/commands.h"
#include "policyd/ctl/listing.h"
#include "policyd/ctl/profile.h"

static const struct listing_column columns[] = {
    {"SESSION", "id"},      {"STARTED", "started"}, {"OWNER", "owner"},     {"USER", "user"},
    {"RELEASE", "release"}, {"OUTCOME", "outcome"}, {"PROJECT", "project"}, {0},
};

static int run(const struct cli_call *call, struct error *error)
{
    return listing_run(call, "/v1/sessions", columns, "no seal has arrived yet", error);
}

const struct cli_command sessions_command = {
    .name = "sessions",
    .summary = "list the sealed sessions, in order of arrival",
    .options = listing_options,
    .shared_options = profile_options,
    .run = run,
};
