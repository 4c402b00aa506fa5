#include "agentd/fleet/enroll.h"

#include "agentd/fleet/fleet.h"
#include "agentd/fleet/lock.h"
#include "agentd/fleet/member.h"
#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/tuf/roots.h"
#include "common/tuf/ticket.h"

#include <sys/utsname.h>

/* The line that `chockctl invite` printed. */
struct invitation {
    cJSON *ticket;
    struct api_address address;
    const cJSON *document;
    struct invite invite;
    struct signer *signer;
    const char *root_digest;
};

static void invitation_finish(struct invitation *invitation)
{
    signer_release(&invitation->signer);
    invite_finish(&invitation->invite);
    api_address_finish(&invitation->address);
    json_release(&invitation->ticket);
}

static int read_invitation(struct invitation *invitation, struct error *error)
{
    if (ticket_read_input(TICKET_INVITE, &invitation->ticket, error) < 0) {
        return -1;
    }
    const cJSON *ticket = invitation->ticket;
    invitation->document = json_get(ticket, "invite");
    if (api_address_parse(ticket, &invitation->address, error) < 0 ||
        json_need_string(ticket, "root_sha256", &invitation->root_digest, error) < 0 ||
        invite_parse(invitation->document, &invitation->invite, error) < 0) {
        return error_wrap(error, "the invite is malformed");
    }
    AUTO_BUFFER struct buffer seed = {0};
    if (!hex_decode(json_string_or(ticket, "secret", ""), &seed) ||
        seed.length != KEY_ED25519_SIZE) {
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
    const cJSON *file = NULL;
    JSON_EACH (file, files) {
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

static int join(const struct invitation *invitation, const struct signer *device_key,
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
    AUTO_HTTP_CLIENT struct http_client *client = http_client_create();
    struct api api = {.client = client, .address = &invitation->address};
    AUTO_JSON cJSON *answer = NULL;
    const char *root = NULL;
    if (api_call(&api, "/v1/enrol", chain, &answer, error) < 0 ||
        find_pinned_root(json_get(answer, "files"), invitation->root_digest, &root, error) < 0) {
        return -1;
    }
    return member_save(directory, &invitation->address, chain, root, error);
}

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_FREE char *directory = NULL;
    if (fleet_directory(cli_value(call, "state"), &directory, error) < 0) {
        return -1;
    }
    AUTO_FREE char *member_path = path_join(directory, MEMBER_FILE);
    if (file_exists(member_path)) {
        return error_set(error, "%s is already enrolled. Use another directory to enrol again",
                         directory);
    }
    CLEANUP(invitation_finish) struct invitation invitation = {0};
    if (read_invitation(&invitation, error) < 0 || directory_make(directory, 0700, error) < 0) {
        return -1;
    }
    /* The key outlives a failed attempt, so a retry after a lost answer spends no second use. */
    AUTO_CLOSE int lock = fleet_lock_take(directory, error);
    AUTO_FREE char *key_path = path_join(directory, MEMBER_KEY_FILE);
    AUTO_SIGNER struct signer *device_key = NULL;
    if (lock < 0 || signer_load_or_create(key_path, &device_key, error) < 0 ||
        join(&invitation, device_key, directory, error) < 0) {
        return -1;
    }
    char device[ENROLMENT_ID_SIZE];
    enrolment_id(signer_public_key(device_key), device);
    output_line("Enrolled in %s as device %s.", invitation.invite.org, device);
    output_note("next, run 'chock-agentd serve --state %s'", directory);
    return 0;
}

const struct cli_command enroll_command = {
    .name = "enroll",
    .summary = "join an organisation, with an invite on standard input",
    .details = "The invite is the line that 'chockctl invite' prints.",
    .options =
        (const struct cli_option[]){
            {.name = "state", .value = "DIR", .help = "where to keep the device's key and state"},
            {0},
        },
    .run = run,
};
