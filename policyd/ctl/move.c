#include "common/bundle/move.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "policyd/ctl/change_review.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/listing.h"
#include "policyd/ctl/older_devices.h"
#include "policyd/ctl/profile.h"

struct change {
    struct profile profile;
    struct tuf_release release;
    struct strings published; /* The groups that have a ceiling in it. */
    struct signer *key;
    struct strings leaving;
    struct strings joining;
};

static void change_finish(struct change *change)
{
    profile_finish(&change->profile);
    tuf_release_finish(&change->release);
    strings_finish(&change->published);
    signer_release(&change->key);
    strings_finish(&change->leaving);
    strings_finish(&change->joining);
}

/* A misspelt group would otherwise leave the device under another ceiling than was meant. */
static int check_joining(const struct strings *groups, const struct tuf_release *release,
                         struct error *error)
{
    for (size_t index = 0; index < groups->count; index++) {
        AUTO_FREE char *name = tuf_group_ceiling(groups->items[index]);
        if (tuf_ceilings_find(&release->ceilings, name) == NULL) {
            return error_set(error, "the current release has no %s: publish it first", name);
        }
    }
    return 0;
}

static int plan_groups(const struct change *change, const cJSON *device, struct strings *current,
                       struct strings *next, struct error *error)
{
    if (json_need_strings(device, "groups", current, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < current->count; index++) {
        if (!strings_contain(&change->leaving, current->items[index])) {
            strings_add(next, current->items[index]);
        }
    }
    for (size_t index = 0; index < change->joining.count; index++) {
        strings_add_unique(next, change->joining.items[index]);
    }
    return 0;
}

static char *describe_groups(const struct change *change, const struct strings *groups)
{
    AUTO_FREE char *names = strings_join(groups, ", ");
    bool falls = tuf_falls_to_default(groups, &change->published);
    return xasprintf("%s%s", groups->count > 0 ? names : "no group",
                     falls ? " (so " TUF_DEFAULT_CEILING " binds it)" : "");
}

/* The present groups are the server's word, so the signer must see what they would vouch for. */
static int show_plan(const struct change *change, const cJSON *device, struct error *error)
{
    AUTO_STRINGS struct strings current = {0};
    AUTO_STRINGS struct strings next = {0};
    if (plan_groups(change, device, &current, &next, error) < 0) {
        return -1;
    }
    AUTO_FREE char *from = describe_groups(change, &current);
    AUTO_FREE char *to = describe_groups(change, &next);
    output_note("%s: %s -> %s", json_string(device, "id"), from, to);
    if (tuf_falls_to_default(&current, &change->published) &&
        !tuf_falls_to_default(&next, &change->published) &&
        !strings_contain(&next, TUF_DEFAULT_GROUP) &&
        !strings_contain(&change->leaving, TUF_DEFAULT_GROUP)) {
        output_warning("this lifts " TUF_DEFAULT_CEILING ". To keep it, add --to default");
    }
    older_devices_warn_of_one(&change->release.ceilings, device, &next);
    return 0;
}

static int move_device(const struct change *change, const cJSON *device, struct error *error)
{
    AUTO_STRINGS struct strings current = {0};
    AUTO_MOVE struct move move = {.org_id = tuf_roots_newest(&change->profile.roots)->org_id,
                                  .device = json_string(device, "id"),
                                  .issued_ms = clock_now_ms()};
    if (plan_groups(change, device, &current, &move.groups, error) < 0) {
        return -1;
    }
    cJSON *document = NULL;
    if (move_sign(&move, change->key, &document, error) < 0) {
        return -1;
    }
    AUTO_JSON cJSON *request = json_object();
    AUTO_JSON cJSON *answer = NULL;
    json_set(request, "move", document);
    json_set_strings(request, "from", &current);
    if (api_call(&change->profile.api, "/v1/devices/move", request, &answer, error) < 0) {
        return -1;
    }
    AUTO_FREE char *names = describe_groups(change, &move.groups);
    output_line("Device %s is in %s", move.device, names);
    return 0;
}

static int run(const struct cli_call *call, struct error *error)
{
    CLEANUP(change_finish) struct change change = {0};
    cli_values(call, "from", &change.leaving);
    cli_values(call, "to", &change.joining);
    if (change.leaving.count + change.joining.count == 0) {
        return error_set(error, "give --from, --to or both");
    }
    AUTO_JSON cJSON *devices = json_array();
    if (profile_open(call, &change.profile, error) < 0 ||
        profile_fetch(&change.profile, &change.release, error) < 0 ||
        check_joining(&change.joining, &change.release, error) < 0 ||
        profile_load_enrolment_key(&change.profile, &change.release, &change.key, error) < 0 ||
        listing_fetch(&change.profile.api, "/v1/devices", devices, error) < 0) {
        return -1;
    }
    tuf_ceilings_groups(&change.release.ceilings, &change.published);
    const struct strings *ids = &call->arguments;
    for (size_t index = 0; index < ids->count; index++) {
        if (json_find(devices, "id", ids->items[index]) == NULL) {
            return error_set(error, "device %s is not enrolled, so none was moved",
                             ids->items[index]);
        }
        if (show_plan(&change, json_find(devices, "id", ids->items[index]), error) < 0) {
            return -1;
        }
    }
    if (change_review_confirm(call, "your signature vouches for the groups above", error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < ids->count; index++) {
        if (move_device(&change, json_find(devices, "id", ids->items[index]), error) < 0) {
            return -1;
        }
    }
    return 0;
}

static const struct cli_option options[] = {
    {.name = "from", .value = "GROUP", .help = "leave this group", .repeats = true},
    {.name = "to", .value = "GROUP", .help = "join this group", .repeats = true},
    {.name = "yes", .help = "sign without asking"},
    KEYRING_OPTIONS,
    {0},
};

const struct cli_command move_command = {
    .name = "move",
    .arguments = "DEVICE...",
    .summary = "move devices into and out of groups",
    .options = options,
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = CLI_ANY_NUMBER,
    .run = run,
};
