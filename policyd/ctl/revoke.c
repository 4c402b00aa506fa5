#include "common/cli/output.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/listing.h"
#include "policyd/ctl/profile.h"

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_JSON cJSON *request = json_object();
    json_set_string(request, "device", call->arguments.items[0]);
    json_set_string(request, "reason", cli_value(call, "reason"));
    if (listing_post(call, "/v1/devices/revoke", request, error) < 0) {
        return -1;
    }
    output_line("Revoked device %s", call->arguments.items[0]);
    return 0;
}

static const struct cli_option options[] = {
    {.name = "reason", .value = "TEXT", .help = "for the audit table"},
    {0},
};

const struct cli_command revoke_command = {
    .name = "revoke",
    .arguments = "DEVICE",
    .summary = "cut a device off, at once and for good",
    .details = "The seals that it has already shipped stay.",
    .options = options,
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
