#include "common/base/clock.h"
#include "common/cli/output.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/csv.h"
#include "policyd/ctl/listing.h"
#include "policyd/ctl/profile.h"

#include <string.h>

#define PATH "/v1/sessions"

static const struct listing_column columns[] = {
    {"SESSION", "id"},      {"STARTED", "started"},
    {"OWNER", "owner"},     {"USER", "user"},
    {"RELEASE", "release"}, {"OUTCOME", "outcome"},
    {"REFUSED", "refused"}, {"LOG", "log"},
    {"PROJECT", "project"}, {0},
};

static const char *const csv_fields[] = {
    "id",       "started", "ended",    "received", "device",  "owner",
    "hostname", "user",    "project",  "release",  "outcome", "refused",
    "commits",  "cost",    "currency", "log",      "seal",    NULL,
};

/* Takes a time, a date, or how long ago. */
static int add_time(const struct cli_call *call, const char *name, struct buffer *path,
                    struct error *error)
{
    const char *given = cli_value(call, name);
    if (given == NULL) {
        return 0;
    }
    AUTO_FREE char *midnight = xasprintf("%sT00:00:00Z", given);
    int64_t time_ms = 0;
    if (clock_parse_duration(given, &time_ms)) {
        time_ms = clock_now_ms() - time_ms;
    } else if (!clock_parse(given, &time_ms) && !clock_parse(midnight, &time_ms)) {
        return error_set(error, "--%s takes 2030-01-31, 2030-01-31T12:00:00Z or 7d, not '%s'", name,
                         given);
    }
    char text[CLOCK_TEXT_SIZE];
    clock_format_precise(time_ms > 0 ? time_ms : 1, text);
    listing_add_parameter(path, name, text);
    return 0;
}

static int add_filters(const struct cli_call *call, struct buffer *path, struct error *error)
{
    static const char *const passed_on[] = {"device",  "owner",  "user",   "project",
                                            "outcome", "denied", "commit", "search"};
    for (size_t index = 0; index < ARRAY_LENGTH(passed_on); index++) {
        listing_add_parameter(path, passed_on[index], cli_value(call, passed_on[index]));
    }
    return add_time(call, "since", path, error) < 0 ? -1 : add_time(call, "until", path, error);
}

static void print_json_line(const cJSON *item, void *context)
{
    (void)context;
    output_json(item);
}

/* The heading waits for the server's answer, so that a failure prints nothing. */
static void print_csv_row(const cJSON *item, void *headed)
{
    if (!*(bool *)headed) {
        csv_print_heading(csv_fields);
        *(bool *)headed = true;
    }
    csv_print_row(item, csv_fields);
}

static int export_items(const struct cli_call *call, const struct listing *listing,
                        struct error *error)
{
    AUTO_PROFILE struct profile profile = {0};
    bool csv = cli_flag(call, "csv");
    bool headed = false;
    if (profile_open(call, &profile, error) < 0 ||
        listing_each(&profile.api, listing, csv ? print_csv_row : print_json_line, &headed, error) <
            0) {
        return -1;
    }
    if (csv && !headed) {
        csv_print_heading(csv_fields);
    }
    return 0;
}

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_BUFFER struct buffer path = {0};
    struct listing listing = {.columns = columns};
    int exports = cli_flag(call, "jsonl") + cli_flag(call, "csv");
    if (exports + cli_flag(call, "json") > 1) {
        return error_set(error, "give only one of --json, --jsonl and --csv");
    }
    buffer_append_text(&path, PATH);
    if (add_filters(call, &path, error) < 0 ||
        cli_number(call, "limit", 1, INT32_MAX, &listing.limit, error) < 0) {
        return -1;
    }
    listing.if_empty =
        path.length > strlen(PATH) ? "no session matches" : "no seal has arrived yet";
    listing_add_parameter(&path, "order", cli_flag(call, "newest") ? "newest" : NULL);
    listing.path = path.data;
    listing.descends = cli_flag(call, "newest");
    return exports != 0 ? export_items(call, &listing, error)
                        : listing_print(call, &listing, error);
}

static const struct cli_option options[] = {
    {.name = "device", .value = "ID", .help = "only one device's"},
    {.name = "owner", .value = "WHO", .help = "only those of one owner's devices"},
    {.name = "user", .value = "NAME", .help = "only one local user's"},
    {.name = "project", .value = "PATH", .help = "only one project's, as the list shows it"},
    {.name = "outcome", .value = "WORD", .help = "only those that ended this way"},
    {.name = "since", .value = "TIME", .help = "only those started then or later"},
    {.name = "until", .value = "TIME", .help = "only those started before then"},
    {.name = "denied", .value = "ACTION", .help = "only those refused this; also 'net.*' or '*'"},
    {.name = "commit", .value = "ID", .help = "only those that applied this commit"},
    {.name = "search", .value = "TEXT", .help = "look in ids, projects, users, owners and hosts"},
    {.name = "newest", .help = "the latest to arrive first"},
    {.name = "limit", .value = "N", .help = "stop after this many"},
    {.name = "json", .help = "print a JSON array"},
    {.name = "jsonl", .help = "print a JSON object a line"},
    {.name = "csv", .help = "print CSV that is safe in a spreadsheet"},
    {0},
};

const struct cli_command sessions_command = {
    .name = "sessions",
    .summary = "list the sealed sessions, in order of arrival",
    .details = "TIME is 2030-01-31 or 2030-01-31T12:00:00Z, in UTC, or how long ago, such as 7d.",
    .options = options,
    .shared_options = profile_options,
    .subcommands = (const struct cli_command *const[]){&sessions_show_command, NULL},
    .run = run,
};
