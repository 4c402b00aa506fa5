#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/crypto/keyfile.h"
#include "common/crypto/random.h"
#include "common/tuf/enrolment.h"
#include "common/tuf/repository.h"
#include "common/tuf/setup_code.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/profile.h"

#include <stdlib.h>
#include <string.h>

enum {
    TOKEN_BYTES = 32,
    ORG_ID_BYTES = 16,
};

struct setup {
    char *directory;
    cJSON *claim;
    struct api_address address;
    struct public_key snapshot_key;
    struct public_key timestamp_key;
    struct signer *root_key;
    struct signer *targets_key;
    struct signer *enrolment_key;
    struct buffer token;
};

static void setup_finish(struct setup *setup)
{
    free(setup->directory);
    json_release(&setup->claim);
    api_address_finish(&setup->address);
    signer_release(&setup->root_key);
    signer_release(&setup->targets_key);
    signer_release(&setup->enrolment_key);
    buffer_finish(&setup->token);
}

static int read_claim(struct setup *setup, struct error *error)
{
    if (setup_code_read_input(SETUP_CODE_CLAIM, &setup->claim, error) < 0) {
        return -1;
    }
    if (api_address_parse(setup->claim, &setup->address, error) < 0 ||
        tuf_key_parse(json_get(setup->claim, "snapshot_key"), &setup->snapshot_key, error) < 0 ||
        tuf_key_parse(json_get(setup->claim, "timestamp_key"), &setup->timestamp_key, error) < 0) {
        return error_wrap(error, "the claim is malformed");
    }
    return 0;
}

static int make_key(const struct setup *setup, const char *name, struct signer **signer,
                    struct error *error)
{
    AUTO_FREE char *path = path_join(setup->directory, name);
    return signer_load_or_create(path, signer, error);
}

/* Secrets are on disk before the server hears of them, and a second attempt reuses them. */
static int make_secrets(struct setup *setup, struct error *error)
{
    if (directory_make(setup->directory, 0700, error) < 0 ||
        make_key(setup, PROFILE_ROOT_KEY, &setup->root_key, error) < 0 ||
        make_key(setup, PROFILE_TARGETS_KEY, &setup->targets_key, error) < 0 ||
        make_key(setup, PROFILE_ENROLMENT_KEY, &setup->enrolment_key, error) < 0) {
        return -1;
    }
    AUTO_FREE char *path = path_join(setup->directory, PROFILE_TOKEN_FILE);
    AUTO_FREE char *digits = random_hex(TOKEN_BYTES);
    AUTO_FREE char *token = xasprintf("chock-token-%s\n", digits);
    if (!file_exists(path) && file_create(path, token, strlen(token), 0600, error) < 0) {
        return -1;
    }
    return profile_read_token(setup->directory, &setup->token, error);
}

static int send_claim(const struct setup *setup, const char *org, cJSON **answer,
                      struct error *error)
{
    const struct public_key *keys[TUF_ROLE_COUNT] = {
        [TUF_ROOT] = signer_public_key(setup->root_key),
        [TUF_TARGETS] = signer_public_key(setup->targets_key),
        [TUF_SNAPSHOT] = &setup->snapshot_key,
        [TUF_TIMESTAMP] = &setup->timestamp_key,
    };
    AUTO_FREE char *org_id = random_hex(ORG_ID_BYTES);
    AUTO_TUF_METADATA struct tuf_metadata root = {0};
    int64_t lifetime_ms = 0;
    clock_parse_duration(PROFILE_ROOT_LIFETIME, &lifetime_ms);
    cJSON *body = tuf_build_root(org, org_id, keys, 1, clock_now_ms() + lifetime_ms);
    if (tuf_publish(TUF_ROOT, body, setup->root_key, &root, error) < 0) {
        return -1;
    }
    char token_digest[SHA256_HEX_SIZE];
    sha256_hex(buffer_text(&setup->token), setup->token.length, token_digest);
    AUTO_JSON cJSON *request = json_object();
    json_set_string(request, "secret", json_string(setup->claim, "secret"));
    json_set_string(request, "root", root.text);
    json_set_string(request, "token_sha256", token_digest);
    AUTO_HTTP_CLIENT struct http_client *client = http_client_create();
    struct api api = {.client = client, .address = &setup->address};
    return api_call(&api, "/v1/claim", request, answer, error);
}

/* After a lost answer the server has the root of the earlier attempt, which our key signed too. */
static int save_root(const struct setup *setup, const char *org, const char *text,
                     struct error *error)
{
    AUTO_TUF_ROOTS struct tuf_roots roots = {0};
    if (tuf_roots_pin(&roots, text, error) < 0) {
        return error_wrap(error, "the server's root");
    }
    const struct tuf_metadata *root = tuf_roots_newest(&roots);
    if (!tuf_document_is_signed_by(root->document, signer_public_key(setup->root_key), NULL)) {
        return error_set(error, "the server answered with a root that our key did not sign");
    }
    if (!text_equal(root->org, org)) {
        return error_set(error, "an earlier attempt claimed this server with --org '%s'",
                         root->org);
    }
    AUTO_FREE char *path = path_join(setup->directory, PROFILE_ROOT_FILE);
    return file_replace(path, text, strlen(text), 0644, error);
}

static int run(const struct cli_call *call, struct error *error)
{
    const char *org = cli_value(call, "org");
    CLEANUP(setup_finish) struct setup setup = {0};
    if (enrolment_check_name("--org", org, error) < 0 ||
        profile_directory(call, &setup.directory, error) < 0 ||
        keyfile_check_path(setup.directory, error) < 0) {
        return -1;
    }
    AUTO_FREE char *path = path_join(setup.directory, PROFILE_FILE);
    if (file_exists(path)) {
        return error_set(error, "%s already holds an organisation. Use --config DIR for another",
                         setup.directory);
    }
    AUTO_JSON cJSON *answer = NULL;
    if (read_claim(&setup, error) < 0 || make_secrets(&setup, error) < 0 ||
        send_claim(&setup, org, &answer, error) < 0 ||
        save_root(&setup, org, json_string_or(answer, "root", ""), error) < 0) {
        return -1;
    }
    AUTO_JSON cJSON *profile = json_object();
    json_set_integer(profile, "version", PROFILE_VERSION);
    api_address_write(&setup.address, profile);
    if (json_write_file(path, profile, 0600, error) < 0) {
        return -1;
    }
    output_line("Claimed %s for %s.", setup.address.url, org);
    output_note("the signing keys are in %s: back them up, since the server has no copy",
                setup.directory);
    return 0;
}

const struct cli_command init_command = {
    .name = "init",
    .summary = "make an organisation's keys and claim a new server",
    .details = "Standard input is the file 'claim' from the server's state directory.",
    .options =
        (const struct cli_option[]){
            {.name = "org", .value = "NAME", .help = "the organisation's name", .required = true},
            PROFILE_CONFIG_OPTION,
            {0},
        },
    .run = run,
};
