#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/policy/diff.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/draft.h"
#include "policyd/ctl/listing.h"
#include "policyd/ctl/proposal.h"
#include "policyd/ctl/replay.h"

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

static int show_old_devices(const struct api *api, const struct policy *policy, struct error *error)
{
    int64_t format = 0;
    for (size_t index = 0; index < policy_layer_count(policy); index++) {
        int64_t version = policy_layer_at(policy, index)->record.version;
        format = version > format ? version : format;
    }
    AUTO_JSON cJSON *devices = json_array();
    AUTO_FREE char *path = xasprintf("/v1/devices?reads_below=%" PRId64, format);
    if (listing_fetch(api, path, devices, error) < 0) {
        return -1;
    }
    const cJSON *device = NULL;
    JSON_EACH (device, devices) {
        output_warning("device %s (%s, version %s) is too old to read this release, and will "
                       "start no session",
                       json_string_or(device, "id", "?"), json_string_or(device, "hostname", "?"),
                       json_string_or(device, "agent", "?"));
    }
    return 0;
}

static int show_effects(const struct proposal *proposal, const struct tuf_ceilings *draft,
                        const cJSON *report, struct error *error)
{
    const struct api *api = &proposal->profile.api;
    AUTO_POLICY struct policy *together = NULL;
    AUTO_STRINGS struct strings families = {0};
    AUTO_JSON cJSON *impact = NULL;
    if (tuf_ceilings_policy(draft, &together, error) < 0) {
        return -1;
    }
    review_print(report, output_note);
    if (review_narrows(report)) {
        if (replay_run(api, draft, REPLAY_PERIOD, MOST_REPLAYED, &impact, error) < 0) {
            return -1;
        }
        replay_print(impact, SHOWN, output_note);
    }
    policy_uncapped_families(policy_find_layer(together, POLICY_LAYER_ORG), &families);
    if (families.count > 0) {
        AUTO_FREE char *names = strings_join(&families, ", ");
        output_note("org.zon leaves these uncapped: %s", names);
    }
    return show_old_devices(api, together, error);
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
    if (tuf_ceilings_compare(&current->ceilings, draft, &report, error) < 0 ||
        show_effects(proposal, draft, report, error) < 0) {
        return -1;
    }
    bool is_first = current->targets.version == 0;
    bool widens = !is_first && review_widens(report);
    if (cli_flag(call, "dry-run")) {
        bool narrows = is_first || review_narrows(report);
        output_line("The draft %s. Nothing was published.",
                    widens ? "is wider" : (narrows ? "is narrower" : "means the same"));
        return widens ? STATUS_WIDER : (narrows ? STATUS_NARROWER : 0);
    }
    if ((widens && review_confirm(call, "the release widens the ceiling", error) < 0) ||
        proposal_set_release(proposal, draft, expires_ms, error) < 0) {
        return -1;
    }
    return proposal_conclude(proposal, error);
}

static int run_publish(const struct cli_call *call, struct error *error)
{
    AUTO_TUF_CEILINGS struct tuf_ceilings draft = {0};
    AUTO_PROPOSAL struct proposal proposal = {0};
    bool is_directory = false;
    if (draft_read(call->arguments.items[0], &draft, &is_directory, error) < 0 ||
        proposal_start(call, &proposal, error) < 0) {
        return -1;
    }
    /* One file replaces org.zon alone. Dropping the groups with it would widen them unasked. */
    if (!is_directory) {
        tuf_ceilings_copy(&draft, &proposal.current.ceilings, 1);
    }
    return publish(call, &proposal, &draft, error);
}

static int run_rollback(const struct cli_call *call, struct error *error)
{
    AUTO_TUF_CEILINGS struct tuf_ceilings old = {0};
    AUTO_PROPOSAL struct proposal proposal = {0};
    if (proposal_start(call, &proposal, error) < 0 ||
        profile_fetch_ceilings(&proposal.profile, call->arguments.items[0], &old, error) < 0) {
        return -1;
    }
    return publish(call, &proposal, &old, error);
}

static const struct cli_option options[] = {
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
    .details = "A file replaces org.zon and keeps the groups. A directory holds org.zon and\n"
               "groups/NAME.zon, and replaces everything. Unchanged ceilings publish nothing,\n"
               "unless --expires is given or the release has expired.",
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
    .options = options,
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_rollback,
};
