#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "policyd/ctl/ceiling_lint.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/impact_replay.h"
#include "policyd/ctl/older_devices.h"
#include "policyd/ctl/proposal.h"

#include <inttypes.h>

enum { STATUS_NARROWER = 3, STATUS_WIDER = 4, SHOWN = 10 };

static int check_base(const struct cli_call *call, const struct proposal *proposal,
                      struct error *error)
{
    if (proposal_check_base(proposal, error) < 0) {
        return -1;
    }
    /* With no memory of its own, a pipeline could be told that any widening is a first release. */
    if (proposal->current.targets.version == 0 && proposal->profile.seen == NULL &&
        cli_value(call, "base") == NULL) {
        return error_set(error, "the server says that nothing is published. If so, give --base 0");
    }
    if (proposal_server_is_behind(proposal) && !cli_flag(call, "yes")) {
        return error_set(error,
                         "the server is at release %" PRId64 ", but release %" PRId64
                         " exists. If it was restored from a backup, publish with --yes",
                         proposal->base, proposal->current.targets.version);
    }
    return 0;
}

static bool is_same_text(const struct tuf_ceilings *current, const struct tuf_ceilings *draft)
{
    for (size_t index = 0; index < draft->count; index++) {
        const struct tuf_ceiling *old = tuf_ceilings_find(current, draft->items[index].name);
        if (old == NULL || !text_equal(old->sha256, draft->items[index].sha256)) {
            return false;
        }
    }
    return current->count == draft->count;
}

/* A tightening must not wait while a large fleet's seals are fetched. */
enum { MOST_REPLAYED = 1000 };

/* Adds to `doubts` whatever a person must agree to, besides a widening. */
static int show_effects(const struct proposal *proposal, const struct tuf_ceilings *draft,
                        const cJSON *report, struct strings *doubts, struct error *error)
{
    const struct api *api = &proposal->profile.api;
    AUTO_JSON cJSON *impact = NULL;
    bool is_unpriced = false;
    size_t too_old = 0;
    if (ceiling_lint_check_budgets(draft, &is_unpriced, error) < 0) {
        return -1;
    }
    change_review_print(report, output_note);
    if (change_review_narrows(report)) {
        if (impact_replay_run(api, draft, IMPACT_PERIOD, MOST_REPLAYED, &impact, error) < 0) {
            return -1;
        }
        impact_replay_print(impact, SHOWN, output_note);
    }
    if (change_review_print_uncapped(draft, error) < 0 ||
        older_devices_warn(api, &proposal->current.ceilings, draft, &too_old, error) < 0) {
        return -1;
    }
    if (is_unpriced && !proposal->is_rollback) {
        strings_add(doubts, CEILING_LINT_UNPRICED);
    }
    if (too_old > 0) {
        strings_addf(doubts, "%zu %s too old for the release", too_old,
                     too_old == 1 ? "device is" : "devices are");
    }
    return 0;
}

static int publish(const struct cli_call *call, struct proposal *proposal,
                   const struct tuf_ceilings *draft, struct error *error)
{
    const struct tuf_release *current = &proposal->current;
    int64_t expires_ms = 0;
    if (profile_expiry(call, PROPOSAL_LIFETIME, &expires_ms, error) < 0 ||
        check_base(call, proposal, error) < 0) {
        return -1;
    }
    if (is_same_text(&current->ceilings, draft) && cli_value(call, "expires") == NULL &&
        !proposal_server_is_behind(proposal) && current->targets.expires_ms > clock_now_ms()) {
        output_line("Release %" PRId64 " already holds these ceilings.", proposal->base);
        return 0;
    }
    AUTO_JSON cJSON *report = NULL;
    AUTO_STRINGS struct strings doubts = {0};
    if (tuf_ceilings_compare(&current->ceilings, draft, &report, error) < 0 ||
        show_effects(proposal, draft, report, &doubts, error) < 0) {
        return -1;
    }
    bool is_first = current->targets.version == 0;
    bool widens = !is_first && change_review_widens(report);
    if (widens) {
        strings_add(&doubts, "the release widens the ceiling");
    }
    AUTO_FREE char *question = strings_join(&doubts, ", and ");
    if (cli_flag(call, "dry-run")) {
        if (doubts.count > 0) {
            output_note("publishing will need --yes, since %s", question);
        }
        bool narrows = is_first || change_review_narrows(report);
        output_line("The draft %s. Nothing was published.",
                    widens ? "is wider" : (narrows ? "is narrower" : "means the same"));
        return widens ? STATUS_WIDER : (narrows ? STATUS_NARROWER : 0);
    }
    if ((doubts.count > 0 && change_review_confirm(call, question, error) < 0) ||
        proposal_set_release(proposal, draft, expires_ms, error) < 0) {
        return -1;
    }
    return proposal_conclude(proposal, error);
}

static int run_publish(const struct cli_call *call, struct error *error)
{
    AUTO_DRAFT struct draft draft = {0};
    AUTO_TUF_CEILINGS struct tuf_ceilings ceilings = {0};
    AUTO_PROPOSAL struct proposal proposal = {0};
    if (draft_read(call->arguments.items[0], cli_value(call, "as"), &draft, error) < 0 ||
        ceiling_lint_check_draft(&draft, true, error) < 0 ||
        proposal_start(call, &proposal, error) < 0 ||
        draft_apply(&draft, &proposal.current.ceilings, &ceilings, error) < 0) {
        return -1;
    }
    if (!draft.is_whole) {
        const char *name = draft.ceilings.items[0].name;
        ceiling_lint_warn_of_published(&ceilings, name);
        if (!text_equal(draft.paths.items[0], name)) {
            output_note("taking %s as the release's %s", draft.paths.items[0], name);
        }
    }
    return publish(call, &proposal, &ceilings, error);
}

static int run_rollback(const struct cli_call *call, struct error *error)
{
    AUTO_TUF_CEILINGS struct tuf_ceilings old = {0};
    AUTO_PROPOSAL struct proposal proposal = {0};
    if (proposal_start(call, &proposal, error) < 0 ||
        profile_fetch_ceilings(&proposal.profile, call->arguments.items[0], &old, error) < 0) {
        return -1;
    }
    proposal.is_rollback = true;
    ceiling_lint_warn_of_published(&old, NULL);
    return publish(call, &proposal, &old, error);
}

/* A rollback takes all but the first. */
static const struct cli_option options[] = {
    DRAFT_AS_OPTION,
    {.name = "yes", .help = "confirm a release that needs it"},
    {.name = "dry-run", .help = "publish nothing; exit 0 if unchanged, 3 narrower, 4 wider"},
    PROPOSAL_BASE_OPTION,
    PROPOSAL_EXPIRES_OPTION,
    PROPOSAL_OPTIONS,
    {0},
};

const struct cli_command publish_command = {
    .name = "publish",
    .arguments = "FILE|DIR",
    .summary = "sign ceilings and release them to every device",
    .details = "A file in groups/ replaces that group's ceiling, any other replaces org.zon, and\n"
               "both keep the rest. A directory holds org.zon and groups/NAME.zon, and replaces\n"
               "everything. Unchanged ceilings publish nothing, unless --expires is given or the\n"
               "release has expired.",
    .options = options,
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_publish,
};

const struct cli_command rollback_command = {
    .name = "rollback",
    .arguments = "RELEASE",
    .summary = "publish the ceilings of an earlier release again",
    .options = options + 1,
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_rollback,
};
