#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "policyd/ctl/ceiling_lint.h"
#include "policyd/ctl/change_review.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/older_devices.h"
#include "policyd/ctl/proposal.h"

#include <inttypes.h>

static void show_heading(const char *name, const struct tuf_metadata *metadata)
{
    char time[CLOCK_TEXT_SIZE];
    clock_format(metadata->expires_ms, time);
    output_line("%s %" PRId64 " of %s, valid until %s:", name, metadata->version, metadata->org,
                time);
}

/* The keys of a role in `these` that `others` does not give it. */
static void show_role_keys(const char *verb, enum tuf_role role, const struct tuf_metadata *these,
                           const struct tuf_metadata *others)
{
    struct tuf_role_keys keys;
    tuf_role_keys(these, role, &keys);
    for (size_t index = 0; index < keys.count; index++) {
        char id[SHA256_HEX_SIZE];
        tuf_key_id(&keys.keys[index], id);
        if (!tuf_role_has_key(others, role, &keys.keys[index])) {
            output_line("%s %s key %s", verb, tuf_role_name(role), id);
        }
    }
}

/* Every one of our own fields that differs, so that nothing is signed unseen. */
static void show_fields(const char *verb, const struct tuf_metadata *these,
                        const struct tuf_metadata *others)
{
    const cJSON *fields = tuf_metadata_extension(these);
    JSON_FOR (field, fields) {
        const cJSON *other = json_get(tuf_metadata_extension(others), field->string);
        if (!cJSON_Compare(field, other, true) && !text_equal(field->string, "previous") &&
            !text_equal(field->string, TUF_EARLIER_ROOTS) &&
            !text_equal(field->string, TUF_DECIDED)) {
            AUTO_FREE char *value = json_print(field);
            output_line("%s %s %s", verb, field->string, value);
        }
    }
}

static void show_root(const struct tuf_metadata *old, const struct tuf_metadata *root)
{
    show_heading("Root", root);
    for (enum tuf_role role = TUF_ROOT; role < TUF_ROLE_COUNT; role++) {
        struct tuf_role_keys keys;
        tuf_role_keys(root, role, &keys);
        show_role_keys("removes", role, old, root);
        show_role_keys("adds", role, root, old);
        output_line("%s needs %" PRId64 " of %zu keys", tuf_role_name(role), keys.threshold,
                    keys.count);
    }
    show_fields("drops", old, root);
    show_fields("sets", root, old);
}

/* What 'chockctl check' would warn of. A renewal or a key change has nothing new to warn of. */
static void show_doubts(const struct proposal *proposal)
{
    const struct tuf_ceilings *next = &proposal->next.ceilings;
    bool is_changed = false;
    bool is_unpriced = false;
    for (size_t index = 0; index < next->count; index++) {
        const struct tuf_ceiling *old =
            tuf_ceilings_find(&proposal->current.ceilings, next->items[index].name);
        if (old == NULL || !text_equal(old->sha256, next->items[index].sha256)) {
            older_devices_describe(&next->items[index]);
            is_changed = true;
        }
    }
    /* A halt must be signable even beside a group's ceiling that this version cannot read. */
    struct error unreadable = {0};
    if (is_changed && ceiling_lint_check_budgets(next, &is_unpriced, &unreadable) < 0) {
        output_warning("%s", unreadable.message);
    }
}

static int show(const struct proposal *proposal, struct error *error)
{
    if (proposal->root.text != NULL) {
        show_root(tuf_roots_newest(&proposal->profile.roots), &proposal->root);
    }
    const struct tuf_release *next = &proposal->next;
    AUTO_JSON cJSON *report = NULL;
    if (next->targets.text == NULL) {
        return 0;
    }
    if (tuf_ceilings_compare(&proposal->current.ceilings, &next->ceilings, &report, error) < 0) {
        return -1;
    }
    show_heading("Release", &next->targets);
    change_review_print(report, output_line);
    show_fields("drops", &proposal->current.targets, &next->targets);
    show_fields("sets", &next->targets, &proposal->current.targets);
    show_doubts(proposal);
    return 0;
}

static int run_sign(const struct cli_call *call, struct error *error)
{
    const char *path = call->arguments.items[0];
    AUTO_PROPOSAL struct proposal proposal = {0};
    size_t added = 0;
    if (profile_open_offline(call, &proposal.profile, error) < 0 ||
        proposal_read(&proposal, path, error) < 0 || show(&proposal, error) < 0) {
        return -1;
    }
    fflush(stdout);
    if (change_review_confirm(call, "your signature approves the change above", error) < 0 ||
        proposal_sign(&proposal, &added, error) < 0) {
        return -1;
    }
    if (added == 0) {
        return error_set(error, "%s needs no signature of any key here. Name yours with --key",
                         path);
    }
    return proposal_write(&proposal, path, error);
}

static int run_submit(const struct cli_call *call, struct error *error)
{
    AUTO_PROPOSAL struct proposal proposal = {0};
    if (profile_open(call, &proposal.profile, error) < 0 ||
        proposal_read(&proposal, call->arguments.items[0], error) < 0) {
        return -1;
    }
    AUTO_FREE char *lacks = proposal_lacks(&proposal);
    if (lacks != NULL) {
        return error_set(error, "the proposal needs %s: run 'chockctl sign' on it", lacks);
    }
    return proposal_submit(&proposal, error);
}

const struct cli_command sign_command = {
    .name = "sign",
    .arguments = "FILE",
    .summary = "show a proposal that --out wrote, and add your signature",
    .details = "It needs no server or token: only your key, and the root that you have pinned.",
    .options =
        (const struct cli_option[]){
            {.name = "yes", .help = "sign without asking"},
            KEYRING_OPTIONS,
            {0},
        },
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_sign,
};

const struct cli_command submit_command = {
    .name = "submit",
    .arguments = "FILE",
    .summary = "publish a proposal that has all its signatures",
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_submit,
};
