#include "common/base/text.h"
#include "common/cli/output.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/profile.h"

#include <errno.h>
#include <inttypes.h>

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_JSON cJSON *change = NULL;
    if (call->arguments.count > 0) {
        change = json_object();
        json_set_string(change, "keep", call->arguments.items[0]);
        json_set_bool(change, "delete", cli_flag(call, "yes"));
    }
    AUTO_PROFILE struct profile profile = {0};
    AUTO_JSON cJSON *answer = NULL;
    if (profile_open(call, &profile, error) < 0) {
        return -1;
    }
    if (api_call(&profile.api, "/v1/retention", change, &answer, error) < 0) {
        return error->number == EEXIST ? error_advise(error, "If you mean that, add --yes") : -1;
    }
    const char *keep = json_string_or(answer, "keep", "?");
    if (cli_flag(call, "json")) {
        output_json(answer);
    } else {
        output_line("Shipped logs are kept %s%s. The server holds %" PRId64 ".",
                    text_equal(keep, "forever") ? "" : "for ", keep,
                    json_integer(answer, "logs", 0));
    }
    return 0;
}

const struct cli_command retention_command = {
    .name = "retention",
    .arguments = "[DURATION|forever]",
    .summary = "show or set how long the server keeps shipped logs",
    .details = "DURATION, such as 90d or 52w, counts from a log's arrival. Seals are always kept.",
    .options =
        (const struct cli_option[]){
            {.name = "yes", .help = "agree to delete the logs that are already older"},
            {.name = "json", .help = "print a JSON object"},
            {0},
        },
    .shared_options = profile_options,
    .max_arguments = 1,
    .run = run,
};
