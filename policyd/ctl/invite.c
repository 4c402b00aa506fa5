#include "common/base/encoding.h"
#include "common/cli/output.h"
#include "common/tuf/enrolment.h"
#include "common/tuf/setup_code.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/profile.h"

#define DEFAULT_LIFETIME "7d"

static int read_options(const struct cli_call *call, struct invite *invite, struct error *error)
{
    AUTO_STRINGS struct strings groups = {0};
    cli_values(call, "group", &groups);
    for (size_t index = 0; index < groups.count; index++) {
        strings_add_unique(&invite->groups, groups.items[index]);
    }
    invite->owner = cli_value(call, "owner");
    invite->managed = cli_flag(call, "managed");
    uint64_t uses = 1;
    if (cli_number(call, "uses", 1, INVITE_MAX_USES, &uses, error) < 0) {
        return -1;
    }
    invite->uses = (int64_t)uses;
    return profile_expiry(call, DEFAULT_LIFETIME, &invite->expires_ms, error);
}

static void warn_of_gaps(const struct invite *invite, const struct tuf_release *release)
{
    if (release->targets.version == 0) {
        output_warning("nothing is published yet, so the device can start no session");
        return;
    }
    for (size_t index = 0; index < invite->groups.count; index++) {
        AUTO_FREE char *name = tuf_group_ceiling(invite->groups.items[index]);
        if (tuf_ceilings_find(&release->ceilings, name) == NULL) {
            output_warning("the current release has no %s, so that group narrows nothing", name);
        }
    }
    AUTO_STRINGS struct strings published = {0};
    tuf_ceilings_groups(&release->ceilings, &published);
    if (tuf_falls_to_default(&invite->groups, &published)) {
        output_note(TUF_DEFAULT_CEILING " will bind the device");
    }
}

static void print_code(const struct profile *profile, const cJSON *document,
                       const struct signer *invite_key)
{
    uint8_t seed[KEY_ED25519_SIZE];
    char secret[2 * KEY_ED25519_SIZE + 1];
    signer_seed(invite_key, seed);
    hex_encode(seed, sizeof(seed), secret);
    AUTO_JSON cJSON *code = json_object();
    api_address_write(&profile->address, code);
    json_set_string(code, "root_sha256", tuf_roots_newest(&profile->roots)->digest);
    json_set(code, "invite", json_copy(document));
    json_set_string(code, "secret", secret);
    AUTO_BUFFER struct buffer line = {0};
    setup_code_write(SETUP_CODE_INVITE, code, &line);
    output_line("%s", line.data);
}

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_INVITE struct invite invite = {0};
    AUTO_PROFILE struct profile profile = {0};
    AUTO_SIGNER struct signer *enrolment_key = NULL;
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    if (read_options(call, &invite, error) < 0 || profile_open(call, &profile, error) < 0 ||
        profile_fetch(&profile, &release, error) < 0 ||
        profile_load_enrolment_key(&profile, &release, &enrolment_key, error) < 0) {
        return -1;
    }
    AUTO_SIGNER struct signer *invite_key = signer_generate();
    const struct tuf_metadata *root = tuf_roots_newest(&profile.roots);
    int64_t highest = profile_highest_release(&profile);
    invite.key = *signer_public_key(invite_key);
    invite.org = root->org;
    invite.org_id = root->org_id;
    invite.lowest_release = highest > release.targets.version ? highest : release.targets.version;

    cJSON *document = NULL;
    if (invite_sign(&invite, enrolment_key, &document, error) < 0) {
        return -1;
    }
    AUTO_JSON cJSON *request = json_object();
    AUTO_JSON cJSON *answer = NULL;
    json_set(request, "invite", document);
    if (api_call(&profile.api, "/v1/invites", request, &answer, error) < 0) {
        return -1;
    }
    warn_of_gaps(&invite, &release);
    print_code(&profile, document, invite_key);
    return 0;
}

static const struct cli_option options[] = {
    {.name = "group", .value = "NAME", .help = "put the device in a group", .repeats = true},
    {.name = "owner", .value = "WHO", .help = "whom attestations name as the device's owner"},
    {.name = "managed", .help = "for device management to deliver; never give it to a developer"},
    {.name = "uses", .value = "N", .help = "how many devices may enrol with it; default 1"},
    {.name = "expires", .value = "DURATION", .help = "its lifetime; default " DEFAULT_LIFETIME},
    KEYRING_OPTIONS,
    {0},
};

const struct cli_command invite_command = {
    .name = "invite",
    .summary = "print a line with which a device can enrol",
    .details = "The line is a secret. Give it to 'chock-agentd enroll' on standard input.",
    .options = options,
    .shared_options = profile_options,
    .run = run,
};
