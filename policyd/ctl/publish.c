#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/tuf/repository.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/draft.h"
#include "policyd/ctl/profile.h"

#include <inttypes.h>

#define DEFAULT_LIFETIME "90d"
#define RENEW_WITHIN_MS (INT64_C(30) * 24 * 60 * 60 * 1000)

static int read_draft(const char *path, struct tuf_ceilings *draft, bool *is_directory,
                      struct error *error)
{
    AUTO_STRINGS struct strings warnings = {0};
    if (draft_read(path, draft, is_directory, &warnings, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < warnings.count; index++) {
        output_warning("%s", warnings.items[index]);
    }
    return 0;
}

/* One file replaces org.zon alone. Dropping the groups with it would widen them unasked. */
static void keep_groups(const struct tuf_ceilings *current, struct tuf_ceilings *draft)
{
    for (size_t index = 1; index < current->count; index++) {
        tuf_ceilings_add(draft, current->items[index].name, current->items[index].text);
    }
}

/* Adds a line for each ceiling that differs, and returns how many the draft removes. */
static size_t compare(const struct tuf_ceilings *current, const struct tuf_ceilings *draft,
                      struct strings *changes)
{
    for (size_t index = 0; index < draft->count; index++) {
        const struct tuf_ceiling *new = &draft->items[index];
        const struct tuf_ceiling *old = tuf_ceilings_find(current, new->name);
        if (old == NULL || !text_equal(old->sha256, new->sha256)) {
            strings_addf(changes, "%s %s", old == NULL ? "adds" : "changes", new->name);
        }
    }
    size_t before = changes->count;
    for (size_t index = 0; index < current->count; index++) {
        if (tuf_ceilings_find(draft, current->items[index].name) == NULL) {
            strings_addf(changes, "removes %s", current->items[index].name);
        }
    }
    return changes->count - before;
}

static int check_base(const struct cli_call *call, const struct profile *profile, int64_t current,
                      struct error *error)
{
    uint64_t base = (uint64_t)current;
    if (cli_number(call, "base", 0, INT64_MAX, &base, error) < 0) {
        return -1;
    }
    if ((int64_t)base != current) {
        return error_set(error, "the server is at release %" PRId64 ", and --base says %" PRIu64,
                         current, base);
    }
    int64_t highest = profile_highest_release(profile);
    if (highest > current && !cli_flag(call, "yes")) {
        return error_set(error,
                         "the server is at release %" PRId64 ", but release %" PRId64
                         " exists. If it was restored from a backup, publish with --yes",
                         current, highest);
    }
    return 0;
}

static int sign_release(const struct profile *profile, const struct tuf_ceilings *draft,
                        int64_t number, int64_t expires_ms, cJSON *files, struct error *error)
{
    AUTO_SIGNER struct signer *targets_key = NULL;
    AUTO_SIGNER struct signer *enrolment_key = NULL;
    if (profile_load_key(profile, PROFILE_TARGETS_KEY, &targets_key, error) < 0 ||
        profile_load_key(profile, PROFILE_ENROLMENT_KEY, &enrolment_key, error) < 0) {
        return -1;
    }
    AUTO_JSON cJSON *enrolment_keys = json_array();
    json_push(enrolment_keys, tuf_key_json(signer_public_key(enrolment_key)));
    const struct tuf_metadata *root = tuf_roots_newest(&profile->roots);
    AUTO_TUF_METADATA struct tuf_metadata targets = {0};
    cJSON *body = tuf_build_targets(root, draft, enrolment_keys, number, expires_ms);
    if (tuf_publish(TUF_TARGETS, body, targets_key, &targets, error) < 0 ||
        tuf_metadata_verify(&targets, root, error) < 0) {
        return -1;
    }
    tuf_metadata_export(&targets, files);
    tuf_ceilings_export(draft, files);
    return 0;
}

static int send_release(const struct profile *profile, const struct tuf_ceilings *draft,
                        int64_t base, int64_t expires_ms, struct error *error)
{
    int64_t highest = profile_highest_release(profile);
    int64_t number = (highest > base ? highest : base) + 1;
    AUTO_JSON cJSON *request = json_object();
    AUTO_JSON cJSON *answer = NULL;
    json_set_integer(request, "base", base);
    json_set_integer(request, "release", number);
    cJSON *files = json_set(request, "files", json_object());
    if (sign_release(profile, draft, number, expires_ms, files, error) < 0 ||
        api_call(&profile->api, "/v1/releases", request, &answer, error) < 0) {
        return -1;
    }
    profile_remember_release(profile, number);
    char time[CLOCK_TEXT_SIZE];
    clock_format(expires_ms, time);
    output_line("Published release %" PRId64 ", valid until %s.", number, time);
    return 0;
}

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_TUF_CEILINGS struct tuf_ceilings draft = {0};
    AUTO_PROFILE struct profile profile = {0};
    AUTO_TUF_RELEASE struct tuf_release current = {0};
    bool is_directory = false;
    int64_t expires_ms = 0;
    if (profile_expiry(call, DEFAULT_LIFETIME, &expires_ms, error) < 0 ||
        read_draft(call->arguments.items[0], &draft, &is_directory, error) < 0 ||
        profile_open(call, &profile, error) < 0 || profile_fetch(&profile, &current, error) < 0) {
        return -1;
    }
    if (!is_directory) {
        keep_groups(&current.ceilings, &draft);
    }
    int64_t base = current.targets.version;
    AUTO_POLICY struct policy *together = NULL;
    if (check_base(call, &profile, base, error) < 0 || tuf_ceilings_check_size(&draft, error) < 0 ||
        tuf_ceilings_policy(&draft, &together, error) < 0) {
        return -1;
    }
    AUTO_STRINGS struct strings changes = {0};
    size_t removed = compare(&current.ceilings, &draft, &changes);
    if (changes.count == 0 && cli_value(call, "expires") == NULL &&
        profile_highest_release(&profile) <= base &&
        current.targets.expires_ms - clock_now_ms() > RENEW_WITHIN_MS) {
        output_line("Release %" PRId64 " already holds these ceilings.", base);
        return 0;
    }
    for (size_t index = 0; index < changes.count; index++) {
        output_note("the release %s", changes.items[index]);
    }
    if (removed > 0 && !cli_flag(call, "yes")) {
        return error_set(error, "removing a group's ceiling widens it. Confirm with --yes");
    }
    return send_release(&profile, &draft, base, expires_ms, error);
}

static const struct cli_option options[] = {
    {.name = "yes", .help = "confirm a release that needs it"},
    {.name = "base", .value = "N", .help = "publish only if the latest release is still N"},
    {.name = "expires", .value = "DURATION", .help = "its lifetime; default " DEFAULT_LIFETIME},
    {0},
};

const struct cli_command publish_command = {
    .name = "publish",
    .arguments = "FILE|DIR",
    .summary = "sign ceilings and release them to every device",
    .details = "A file replaces org.zon and keeps the groups. A directory holds org.zon and\n"
               "groups/NAME.zon, and replaces everything. Unchanged ceilings publish nothing,\n"
               "unless --expires is given or the release expires within 30 days.",
    .options = options,
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
