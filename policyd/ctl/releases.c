#include "policyd/ctl/commands.h"
#include "policyd/ctl/listing.h"
#include "policyd/ctl/profile.h"

static int run(const struct cli_call *call, struct error *error)
{
    static const struct listing_column columns[] = {
        {"RELEASE", "release"},
        {"PUBLISHED", "published"},
        {"BY", "publisher"},
        {"EXPIRES", "expires"},
        {"ROOT", "root"},
        {"CHANGED", "changed"},
        {0},
    };
    return listing_run(call, "/v1/releases", columns, "nothing is published yet", error);
}

const struct cli_command releases_command = {
    .name = "releases",
    .summary = "list every release, oldest first",
    .options = listing_options,
    .shared_options = profile_options,
    .run = run,
};
