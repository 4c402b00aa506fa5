#include "common/base/clock.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/listing.h"
#include "policyd/ctl/profile.h"

#define PATH "/v1/devices"

static const struct listing_column columns[] = {
    {"DEVICE", "id"},
    {"OWNER", "owner"},
    {"HOST", "hostname"},
    {"GROUPS", "groups"},
    {"RELEASE", "release"},
    {"LAST SEEN", "last_seen"},
    {"VERSION", "agent"},
    {"REVOKED", "revoked"},
    {"DOCTOR", "doctor"},
    {"PROBLEM", "problem"},
    {0},
};

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_BUFFER struct buffer path = {0};
    buffer_append_text(&path, PATH);
    const char *silence = cli_value(call, "stale-after");
    if (cli_flag(call, "stale") || silence != NULL) {
        int64_t duration_ms = 0;
        if (!clock_parse_duration(silence != NULL ? silence : "1d", &duration_ms)) {
            return error_set(error, "--stale-after takes a duration such as 7d, not '%s'", silence);
        }
        char since[CLOCK_TEXT_SIZE];
        int64_t since_ms = clock_now_ms() - duration_ms;
        clock_format_precise(since_ms > 0 ? since_ms : 1, since);
        listing_add_parameter(&path, "unseen_since", since);
    }
    listing_add_parameter(&path, "behind", cli_flag(call, "behind") ? "true" : NULL);
    listing_add_parameter(&path, "group", cli_value(call, "group"));
    listing_add_parameter(&path, "owner", cli_value(call, "owner"));
    listing_add_parameter(&path, "release", cli_value(call, "release"));
    listing_add_parameter(&path, "troubled", cli_flag(call, "troubled") ? "true" : NULL);
    listing_add_parameter(&path, "revoked", cli_flag(call, "revoked") ? "true" : NULL);
    listing_add_parameter(&path, "search", cli_value(call, "search"));
    const char *if_empty = path.length == sizeof(PATH) - 1
                               ? "no device has enrolled. 'chockctl invite' makes an invite"
                               : "no device matches";
    return listing_run(call, path.data, columns, if_empty, error);
}

static const struct cli_option options[] = {
    {.name = "stale", .help = "only those not heard from for a day"},
    {.name = "stale-after", .value = "DURATION", .help = "as --stale, for another length of time"},
    {.name = "behind", .help = "only those that do not enforce the latest release"},
    {.name = "group", .value = "NAME", .help = "only the members of a group"},
    {.name = "owner", .value = "WHO", .help = "only one owner's"},
    {.name = "release", .value = "N", .help = "only those that enforce this release; 0 for none"},
    {.name = "troubled", .help = "only those that report a problem or a failed doctor"},
    {.name = "revoked", .help = "only those that are revoked"},
    {.name = "search", .value = "TEXT", .help = "look in ids, owners and host names"},
    {.name = "json", .help = "print a JSON array"},
    {0},
};

const struct cli_command devices_command = {
    .name = "devices",
    .summary = "list the devices, and the release that each says it enforces",
    .options = options,
    .shared_options = profile_options,
    .run = run,
};
