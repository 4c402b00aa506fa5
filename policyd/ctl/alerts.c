#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/listing.h"
#include "policyd/ctl/profile.h"

#include <inttypes.h>

static const struct listing_column columns[] = {
    {"ALERT", "number"}, {"KIND", "kind"},       {"TIME", "time"},     {"DEVICE", "device"},
    {"OWNER", "owner"},  {"SESSION", "session"}, {"DETAIL", "detail"}, {0},
};

static int run_list(const struct cli_call *call, struct error *error)
{
    AUTO_BUFFER struct buffer path = {0};
    const char *quiet = cli_value(call, "quiet-for");
    int64_t quiet_ms = 0;
    if (quiet != NULL && !clock_parse_duration(quiet, &quiet_ms)) {
        return error_set(error, "--quiet-for takes a duration such as 0s or 2h, not '%s'", quiet);
    }
    AUTO_FREE char *seconds = quiet != NULL ? xasprintf("%" PRId64, quiet_ms / 1000) : NULL;
    buffer_append_text(&path, "/v1/alerts");
    listing_add_parameter(&path, "kind", cli_value(call, "kind"));
    listing_add_parameter(&path, "device", cli_value(call, "device"));
    listing_add_parameter(&path, "quiet", seconds);
    return listing_run(call, path.data, columns,
                       quiet != NULL
                           ? "no alert is open"
                           : "no alert is open. --quiet-for 0s adds the unsealed sessions "
                             "that may still be running",
                       error);
}

static int read_number(const struct cli_call *call, int64_t *number, struct error *error)
{
    const char *text = call->arguments.items[0];
    uint64_t value = 0;
    if (!text_parse_unsigned(text, UINT64_C(1) << 52, &value) || value == 0) {
        return error_set(error, "'%s' is no alert's number: see 'chockctl alerts'", text);
    }
    *number = (int64_t)value;
    return 0;
}

static int run_evidence(const struct cli_call *call, struct error *error)
{
    AUTO_PROFILE struct profile profile = {0};
    AUTO_JSON cJSON *answer = NULL;
    cJSON *envelopes = NULL;
    int64_t number = 0;
    if (read_number(call, &number, error) < 0 || profile_open(call, &profile, error) < 0) {
        return -1;
    }
    AUTO_FREE char *target = xasprintf("/v1/alerts/evidence?number=%" PRId64, number);
    if (api_call(&profile.api, target, NULL, &answer, error) < 0 ||
        json_need_array(answer, "envelopes", &envelopes, error) < 0) {
        return -1;
    }
    output_json(envelopes);
    return 0;
}

static int run_dismiss(const struct cli_call *call, struct error *error)
{
    AUTO_JSON cJSON *request = json_object();
    int64_t number = 0;
    if (read_number(call, &number, error) < 0) {
        return -1;
    }
    json_set_integer(request, "number", number);
    if (listing_post(call, "/v1/alerts/dismiss", request, error) < 0) {
        return -1;
    }
    output_line("Dismissed alert %" PRId64 ".", number);
    return 0;
}

static const struct cli_command evidence_command = {
    .name = "evidence",
    .arguments = "ALERT",
    .summary = "print the signed heads and seals behind an alert, as JSON",
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_evidence,
};

static const struct cli_command dismiss_command = {
    .name = "dismiss",
    .arguments = "ALERT",
    .summary = "close an alert, and keep its evidence",
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_dismiss,
};

static const struct cli_option options[] = {
    {.name = "kind",
     .value = "KIND",
     .help = "unsealed, gap, session_fork, key_fork or key_cloned"},
    {.name = "device", .value = "ID", .help = "only one device's"},
    {.name = "quiet-for",
     .value = "DURATION",
     .help = "how long an unsealed session must be silent; default 15m"},
    {.name = "json", .help = "print a JSON array"},
    {0},
};

const struct cli_command alerts_command = {
    .name = "alerts",
    .summary = "list unsealed sessions, missing seals and forked histories",
    .options = options,
    .shared_options = profile_options,
    .subcommands = (const struct cli_command *const[]){&evidence_command, &dismiss_command, NULL},
    .run = run_list,
};
