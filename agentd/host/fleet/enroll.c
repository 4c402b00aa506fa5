#include "agentd/host/fleet/enroll.h"

#include "agentd/host/fleet/device_key.h"
#include "agentd/host/fleet/invite_file.h"
#include "agentd/host/fleet/mirror.h"
#include "agentd/state/enrolment_file.h"
#include "agentd/state/managed.h"
#include "agentd/state/state_lock.h"
#include "agentd/state/trusted_release.h"
#include "common/base/channel.h"
#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/tuf/pins.h"
#include "common/tuf/roots.h"
#include "common/tuf/setup_code.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

/* The line that `chockctl invite` printed. */
struct invitation {
    cJSON *code;
    struct api_address address;
    const cJSON *document;
    struct invite invite;
    struct signer *signer;
    const char *root_digest;
    const char *card; /* The URI of the device's key, or NULL for a key file. */

    /* What else the machine was given. Either may be empty. */
    cJSON *mirror;
    struct tuf_metadata machine_root;
};

static void invitation_finish(struct invitation *invitation)
{
    json_release(&invitation->mirror);
    tuf_metadata_finish(&invitation->machine_root);
    signer_release(&invitation->signer);
    invite_finish(&invitation->invite);
    api_address_finish(&invitation->address);
    json_release(&invitation->code);
}

static int read_invitation(struct invitation *invitation, struct error *error)
{
    if (setup_code_read_input(SETUP_CODE_INVITE, &invitation->code, error) < 0) {
        return -1;
    }
    const cJSON *code = invitation->code;
    invitation->document = json_get(code, "invite");
    if (api_address_parse(code, &invitation->address, error) < 0 ||
        json_need_string(code, "root_sha256", &invitation->root_digest, error) < 0 ||
        invite_parse(invitation->document, &invitation->invite, error) < 0) {
        return error_wrap(error, "the invite is malformed");
    }
    AUTO_BUFFER struct buffer seed = {0};
    if (!hex_decode(json_string_or(code, "secret", ""), &seed) || seed.length != KEY_ED25519_SIZE) {
        return error_set(error, "the invite has no secret");
    }
    invitation->signer = signer_from_seed((const uint8_t *)seed.data);
    if (clock_now_ms() > invitation->invite.expires_ms) {
        char time[CLOCK_TEXT_SIZE];
        clock_format(invitation->invite.expires_ms, time);
        return error_set(error, "the invite expired at %s: ask for a new one", time);
    }
    return 0;
}

/* Finds, among the server's files, the root that the invite names. */
static int find_pinned_root(const cJSON *files, const char *digest, const char **text,
                            struct error *error)
{
    JSON_FOR (file, files) {
        AUTO_TUF_ROOTS struct tuf_roots roots = {0};
        struct error ignored = {0};
        if (cJSON_IsString(file) && tuf_roots_pin(&roots, file->valuestring, &ignored) == 0 &&
            text_equal(roots.items[0].digest, digest)) {
            *text = file->valuestring;
            return 0;
        }
    }
    return error_set(error, "the server does not have the root that the invite pins");
}

static bool leads_to(const char *root, const cJSON *files, const char *digest)
{
    AUTO_TUF_ROOTS struct tuf_roots roots = {0};
    struct error ignored = {0};
    bool found = false;
    if (tuf_roots_pin(&roots, root, &ignored) == 0) {
        tuf_roots_follow(&roots, files, &ignored);
    }
    for (size_t index = 0; index < roots.count; index++) {
        found = found || text_equal(roots.items[index].digest, digest);
    }
    return found;
}

/* A managed machine's own root is the one to pin, if it is in one chain with the invite's. */
static int choose_root(const struct invitation *invitation, const cJSON *files, const char **root,
                       struct error *error)
{
    const struct tuf_metadata *machine = &invitation->machine_root;
    const char *invited = NULL;
    if (find_pinned_root(files, invitation->root_digest, &invited, error) < 0) {
        return -1;
    }
    if (machine->text == NULL) {
        *root = invited;
        return 0;
    }
    if (!leads_to(machine->text, files, invitation->root_digest) &&
        !leads_to(invited, files, machine->digest)) {
        return error_set(error, "the invite is not from the organisation of " MANAGED_ROOT);
    }
    return find_pinned_root(files, machine->digest, root, error);
}

/* The server's TLS key may have been replaced since the invite was made. */
static int announce(struct invitation *invitation, const cJSON *chain, cJSON **answer,
                    struct error *error)
{
    AUTO_HTTP_CLIENT struct http_client *client = http_client_create();
    struct api api = {.client = client, .address = &invitation->address};
    struct strings pins = {0};
    int result = api_call(&api, "/v1/enrol", chain, answer, error);
    if (result == 0 || error->kind != ERROR_UNTRUSTED_SERVER ||
        pins_recover(client, api.address, invitation->root_digest, &pins, &(struct error){0}) < 0) {
        return result;
    }
    strings_finish(&invitation->address.pins);
    invitation->address.pins = pins;
    error_clear(error);
    return api_call(&api, "/v1/enrol", chain, answer, error);
}

static int join(struct invitation *invitation, const struct signer *device_key,
                const char *directory, struct error *error)
{
    struct utsname system = {0};
    uname(&system);
    struct error unusable = {0};
    const char *hostname =
        enrolment_check_name("", system.nodename, &unusable) == 0 ? system.nodename : "unnamed";
    AUTO_JSON cJSON *chain = NULL;
    if (enrolment_sign(invitation->document, invitation->signer, device_key, hostname,
                       clock_now_ms(), &chain, error) < 0) {
        return -1;
    }
    AUTO_JSON cJSON *answer = NULL;
    const char *root = NULL;
    if (invitation->mirror == NULL && announce(invitation, chain, &answer, error) < 0) {
        return -1;
    }
    const cJSON *files =
        invitation->mirror != NULL ? invitation->mirror : json_get(answer, "files");
    if (choose_root(invitation, files, &root, error) < 0) {
        return -1;
    }
    /* The machine's root may be older than the invite's, and name keys that were since removed. */
    if (invitation->machine_root.text != NULL &&
        trusted_release_keep_roots(directory, root, files, error) < 0) {
        return -1;
    }
    return enrolment_file_save(directory, &invitation->address, chain, root, error);
}

static int enrol(struct invitation *invitation, const char *directory, struct error *error)
{
    /* The key outlives a failed attempt, so a retry after a lost answer spends no second use. */
    AUTO_CLOSE int lock = state_lock_take(directory, error);
    AUTO_SIGNER struct signer *device_key = NULL;
    if (lock < 0 || device_key_prepare(directory, invitation->card, &device_key, error) < 0) {
        return -1;
    }
    return join(invitation, device_key, directory, error);
}

/* Root never talks to the server: a child does, in the host's account. */
static int enrol_in_account(struct invitation *invitation, struct error *error)
{
    struct managed_account account = {0};
    int ends[2];
    umask(022);
    if (managed_make_state(&account, error) < 0 || channel_pair(ends, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t child = fork();
    if (child < 0) {
        return error_errno(error, "cannot start a process");
    }
    if (child == 0) {
        if (managed_become(account, NULL, 0, error) < 0 ||
            enrol(invitation, MANAGED_STATE, error) < 0 ||
            channel_send(theirs, message_body("enrolled"), error) < 0) {
            channel_send_error(theirs, error);
        }
        _exit(0);
    }
    fd_close(&theirs);
    AUTO_MESSAGE struct message answer = {0};
    int result = channel_expect(ours, "enrolled", 8 * sizeof(error->message), &answer, error);
    process_wait(child);
    return result;
}

/* The root comes from the account's files, so it is checked against the invite once more. */
static int mark_managed(const struct invitation *invitation, const char *root, struct error *error)
{
    if (!leads_to(root, NULL, invitation->root_digest)) {
        return error_set(error, "the stored root is not the one that the invite pins");
    }
    return directory_make(MANAGED_CONFIGURATION, 0755, error) < 0
               ? -1
               : file_replace(MANAGED_ROOT, root, strlen(root), 0644, error);
}

int enroll_read_machine_root(int file, struct tuf_metadata *root, struct error *error)
{
    AUTO_BUFFER struct buffer saved = {0};
    AUTO_JSON cJSON *document = NULL;
    if (fd_read_all(file, TUF_METADATA_LIMIT, &saved, error) < 0 ||
        text_normalise_saved(&saved, error) < 0 ||
        json_parse(buffer_text(&saved), saved.length, &document, error) < 0) {
        return error_wrap(error, MANAGED_ROOT);
    }
    AUTO_FREE char *text = json_print(document);
    return tuf_metadata_parse(TUF_ROOT, text, root, error) < 0 ? error_wrap(error, MANAGED_ROOT)
                                                               : 0;
}

static int read_own_root(struct tuf_metadata *root, struct error *error)
{
    AUTO_CLOSE int file = managed_open_root(error);
    return file < 0 ? -1 : enroll_read_machine_root(file, root, error);
}

static int prepare(const struct cli_call *call, const char *directory,
                   struct invitation *invitation, struct error *error)
{
    AUTO_FREE char *enrolment_path = path_join(directory, ENROLMENT_FILE);
    const char *mirror = cli_value(call, "mirror");
    invitation->card = cli_value(call, "key");
    if (file_exists(enrolment_path) && !managed_is_half_made(directory)) {
        return error_set(error, "%s is already enrolled. %s to enrol again", directory,
                         managed_is_on() ? "Stop chock-agentd and move it away"
                                         : "Use another directory");
    }
    if ((managed_is_on() && read_own_root(&invitation->machine_root, error) < 0) ||
        (mirror != NULL && mirror_read(mirror, &invitation->mirror, error) < 0)) {
        return -1;
    }
    return read_invitation(invitation, error);
}

static int run_enroll(const struct cli_call *call, struct error *error)
{
    AUTO_FREE char *directory = NULL;
    CLEANUP(invitation_finish) struct invitation invitation = {0};
    CLEANUP(enrolment_file_finish) struct enrolment_file enrolled = {0};
    if (managed_choose_state(cli_value(call, "state"), &directory, error) < 0 ||
        prepare(call, directory, &invitation, error) < 0) {
        return -1;
    }
    bool was_managed = invitation.machine_root.text != NULL;
    bool managed = was_managed || (invitation.invite.managed && geteuid() == 0 &&
                                   text_equal(directory, MANAGED_STATE));
    if (!managed && cli_value(call, "from") != NULL) {
        return error_set(error, "--from is for a managed machine: make the invite with --managed");
    }
    bool resumes = managed_is_half_made(directory);
    if (resumes && !managed) {
        return error_set(error, MANAGED_HALF_MADE);
    }
    bool failed = managed ? !resumes && enrol_in_account(&invitation, error) < 0
                          : directory_make(directory, 0700, error) < 0 ||
                                enrol(&invitation, directory, error) < 0;
    if (failed || enrolment_file_load(directory, &enrolled, error) < 0 ||
        (managed && !was_managed && mark_managed(&invitation, enrolled.root, error) < 0)) {
        return -1;
    }
    output_line("Enrolled in %s as device %s.", invitation.invite.org, enrolled.enrolment.device);
    if (managed && !invitation.invite.managed) {
        output_warning("the invite was not made with --managed, so seals will claim user custody");
    }
    if (managed) {
        output_note("this machine is managed. Next, run 'chock-agentd serve' as root");
    } else {
        output_note("next, run 'chock-agentd serve --state %s'", directory);
    }
    return 0;
}

/* Device management may deliver its file again, long after the machine has enrolled. */
int enroll_run(const struct cli_call *call, struct error *error)
{
    const char *invite_path = cli_value(call, "from");
    if (invite_path == NULL) {
        return run_enroll(call, error);
    }
    if (geteuid() == 0 && managed_is_on() && file_exists(MANAGED_STATE "/" ENROLMENT_FILE)) {
        output_note("this machine is already enrolled, so %s is not used", invite_path);
    } else if (invite_file_open(invite_path, error) < 0 || run_enroll(call, error) < 0) {
        return -1;
    }
    return invite_file_remove(invite_path, error);
}
