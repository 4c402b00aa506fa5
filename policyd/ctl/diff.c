#include "common/base/file.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/draft.h"
#include "policyd/ctl/profile.h"
#include "policyd/ctl/review.h"

/* `is_whole` is false for one file, which says nothing of the groups. */
static int read_side(const struct cli_call *call, const char *name, struct tuf_ceilings *ceilings,
                     bool *is_whole, struct error *error)
{
    uint64_t number = 0;
    if (file_exists(name) || !text_parse_unsigned(name, INT64_MAX, &number)) {
        return draft_read(name, ceilings, is_whole, error);
    }
    AUTO_PROFILE struct profile profile = {0};
    *is_whole = true;
    return profile_open(call, &profile, error) < 0
               ? -1
               : profile_fetch_ceilings(&profile, name, ceilings, error);
}

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_TUF_CEILINGS struct tuf_ceilings before = {0};
    AUTO_TUF_CEILINGS struct tuf_ceilings after = {0};
    AUTO_JSON cJSON *report = NULL;
    bool is_whole = false;
    if (read_side(call, call->arguments.items[0], &before, &is_whole, error) < 0 ||
        read_side(call, call->arguments.items[1], &after, &is_whole, error) < 0) {
        return -1;
    }
    if (!is_whole) {
        tuf_ceilings_copy(&after, &before, 1);
    }
    if (tuf_ceilings_compare(&before, &after, &report, error) < 0) {
        return -1;
    }
    if (cli_flag(call, "json")) {
        output_json(report);
    } else {
        review_print(report, output_line);
    }
    return 0;
}

const struct cli_command diff_command = {
    .name = "diff",
    .arguments = "OLD NEW",
    .summary = "say what a change of ceilings widens and narrows",
    .details = "Each is a file, a directory or a release's number. Only a number needs a server.",
    .options =
        (const struct cli_option[]){
            {.name = "json", .help = "print {\"widens\", \"narrows\"}"},
            {0},
        },
    .shared_options = profile_options,
    .min_arguments = 2,
    .max_arguments = 2,
    .run = run,
};
