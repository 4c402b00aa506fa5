/* `chockctl allowed-signers`: the devices' keys, in the form that `git verify-commit` reads. */
#include "common/base/clock.h"
#include "common/cli/output.h"
#include "common/crypto/ssh.h"
#include "common/tuf/enrolment.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/listing.h"
#include "policyd/ctl/profile.h"

#include <time.h>

static void print_line(const cJSON *signer, int64_t revoked_ms)
{
    char until[48] = "";
    if (revoked_ms != 0) {
        struct tm parts = {0};
        gmtime_r(&(time_t){revoked_ms / 1000}, &parts);
        strftime(until, sizeof(until), ",valid-before=\"%Y%m%d%H%M%SZ\"", &parts);
    }
    output_line("%s namespaces=\"git\"%s %s %s on %s", json_string(signer, "principal"), until,
                json_string(signer, "key"), json_string_or(signer, "owner", "no named owner"),
                json_string(signer, "hostname"));
}

/* The principal is the device and not its owner, who has signed nothing. */
static cJSON *describe(const struct enrolment *enrolment, const char *revoked)
{
    AUTO_FREE char *principal = xasprintf("%s@chock.invalid", enrolment->device);
    AUTO_FREE char *key = ssh_public_key(&enrolment->key);
    cJSON *signer = json_object();
    json_set_string(signer, "id", enrolment->device);
    json_set_string(signer, "principal", principal);
    json_set_string(signer, "key", key);
    json_set_string(signer, "owner", enrolment->invite.owner);
    json_set_string(signer, "hostname", enrolment->hostname);
    json_set_bool(signer, "managed", enrolment->invite.managed);
    json_set_string(signer, "revoked", revoked);
    return signer;
}

/* A server that slips a key of its own into the list has no invite for it. */
static void add_device(const struct cli_call *call, const struct tuf_release *release,
                       const cJSON *device, cJSON *signers)
{
    AUTO_ENROLMENT struct enrolment enrolment = {0};
    struct error reason = {0};
    const char *revoked = json_string(device, "revoked");
    int64_t revoked_ms = 0;
    if (revoked != NULL && (!cli_flag(call, "revoked") || !clock_parse(revoked, &revoked_ms))) {
        return;
    }
    if (enrolment_parse(json_get(device, "enrolment"), &enrolment, &reason) < 0 ||
        enrolment_verify(&enrolment, &release->targets, &reason) < 0) {
        output_warning("device %s is left out: %s", json_string_or(device, "id", "?"),
                       reason.message);
        return;
    }
    if (cli_flag(call, "managed") && !enrolment.invite.managed) {
        return;
    }
    const cJSON *signer = json_push(signers, describe(&enrolment, revoked));
    if (!cli_flag(call, "json")) {
        print_line(signer, revoked_ms);
    }
}

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_PROFILE struct profile profile = {0};
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    AUTO_JSON cJSON *devices = json_array();
    if (profile_open(call, &profile, error) < 0 || profile_fetch(&profile, &release, error) < 0 ||
        listing_fetch(&profile.api, "/v1/signers", devices, error) < 0) {
        return -1;
    }
    if (release.targets.version == 0) {
        return error_set(error, "nothing is published, so nothing vouches for any device. Run "
                                "'chockctl publish' first");
    }
    AUTO_JSON cJSON *signers = json_array();
    JSON_FOR (device, devices) {
        add_device(call, &release, device, signers);
    }
    if (cli_flag(call, "json")) {
        output_json(signers);
    } else if (signers->child == NULL) {
        output_note("there is no such device");
    }
    return 0;
}

const struct cli_command allowed_signers_command = {
    .name = "allowed-signers",
    .summary = "print the devices' keys for 'git verify-commit'",
    .details = "Save it, and name the file in git's gpg.ssh.allowedSignersFile.\n"
               "Git believes a commit's own date, so with --revoked a stolen key can still sign\n"
               "commits that are dated earlier. 'chockctl audit' goes by the server's log.",
    .options =
        (const struct cli_option[]){
            {.name = "managed", .help = "only devices whose key the developer cannot use"},
            {.name = "revoked", .help = "revoked devices too, each valid until its revocation"},
            {.name = "json", .help = "print a JSON array"},
            {0},
        },
    .shared_options = profile_options,
    .run = run,
};
