#include "common/cli/output.h"
#include "policyd/ctl/ceiling_lint.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/impact_replay.h"
#include "policyd/ctl/profile.h"

#include <limits.h>

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_DRAFT struct draft draft = {0};
    AUTO_TUF_CEILINGS struct tuf_ceilings ceilings = {0};
    AUTO_PROFILE struct profile profile = {0};
    AUTO_TUF_RELEASE struct tuf_release current = {0};
    AUTO_JSON cJSON *impact = NULL;
    if (draft_read(call->arguments.items[0], cli_value(call, "as"), &draft, error) < 0 ||
        ceiling_lint_check_draft(&draft, false, error) < 0 ||
        profile_open(call, &profile, error) < 0 || profile_fetch(&profile, &current, error) < 0 ||
        draft_apply(&draft, &current.ceilings, &ceilings, error) < 0) {
        return -1;
    }
    const char *period = cli_value(call, "since");
    if (impact_replay_run(&profile.api, &ceilings, period != NULL ? period : IMPACT_PERIOD, 0,
                          &impact, error) < 0) {
        return -1;
    }
    if (cli_flag(call, "json")) {
        output_json(impact);
    } else {
        impact_replay_print(impact, INT_MAX, output_line);
    }
    return 0;
}

static const struct cli_option options[] = {
    DRAFT_AS_OPTION,
    {.name = "since", .value = "DURATION", .help = "how far to look back; default " IMPACT_PERIOD},
    {.name = "json", .help = "print a JSON object"},
    {0},
};

const struct cli_command impact_command = {
    .name = "impact",
    .arguments = "FILE|DIR",
    .summary = "list the recent sessions that a draft would have blocked",
    .options = options,
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .activity = "replaying the sessions",
    .run = run,
};
