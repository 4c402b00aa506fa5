#include "policyd/ctl/commands.h"
#include "policyd/ctl/listing.h"
#include "policyd/ctl/profile.h"

static const struct listing_column columns[] = {
    {"DEVICE", "id"},       {"OWNER", "owner"},
    {"HOST", "hostname"},   {"GROUPS", "groups"},
    {"RELEASE", "release"}, {"LAST SEEN", "last_seen"},
    {"PROBLEM", "problem"}, {0},
};

static int run(const struct cli_call *call, struct error *error)
{
    return listing_run(call, "/v1/devices", columns,
                       "no device has enrolled. 'chockctl invite' makes an invite", error);
}

const struct cli_command devices_command = {
    .name = "devices",
    .summary = "list the devices, and the release that each says it enforces",
    .options = listing_options,
    .shared_options = profile_options,
    .run = run,
};
