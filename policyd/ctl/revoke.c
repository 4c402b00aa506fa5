#include "common/cli/output.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/log_tracker.h"

static void check_receipt(struct profile *profile, const cJSON *answer, const char *device)
{
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    AUTO_LOG_TRACKER struct log_tracker tracker = {.profile = profile, .release = &release};
    struct error error = {0};
    if (profile_fetch_latest(profile, &release, &error) < 0) {
        output_warning("the revocation's receipt is not checked: %s", error.message);
        return;
    }
    log_tracker_check_act(&tracker, answer, ENTRY_REVOCATION, "device", device);
}

static int run(const struct cli_call *call, struct error *error)
{
    const char *device = call->arguments.items[0];
    AUTO_PROFILE struct profile profile = {0};
    AUTO_JSON cJSON *request = json_object();
    AUTO_JSON cJSON *answer = NULL;
    json_set_string(request, "device", device);
    json_set_string(request, "reason", cli_value(call, "reason"));
    if (profile_open(call, &profile, error) < 0 ||
        api_call(&profile.api, "/v1/devices/revoke", request, &answer, error) < 0) {
        return -1;
    }
    output_line("Revoked device %s", device);
    check_receipt(&profile, answer, device);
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
