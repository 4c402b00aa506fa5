#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/cli/output.h"
#include "common/cli/table.h"
#include "common/tlog/log_config.h"
#include "common/tuf/enrolment.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/keys_edit.h"
#include "policyd/ctl/listing.h"
#include "policyd/ctl/profile.h"

#include <inttypes.h>

static const char *find_file(const struct strings *paths, const struct public_key *key)
{
    for (size_t index = 0; index < paths->count; index++) {
        struct public_key held;
        struct error unreadable = {0};
        if (keyring_public_key(paths->items[index], &held, &unreadable) == 0 &&
            public_key_equal(&held, key)) {
            return paths->items[index];
        }
    }
    return NULL;
}

/* `signed_file` is what the role signs, and may be empty. */
static void add_role(cJSON *items, const char *directory, const char *role,
                     const struct tuf_role_keys *keys, const struct tuf_metadata *signed_file)
{
    AUTO_STRINGS struct strings paths = {0};
    keyring_paths(NULL, directory, role, &paths);
    char time[CLOCK_TEXT_SIZE];
    clock_format(signed_file->expires_ms, time);
    for (size_t index = 0; index < keys->count; index++) {
        char id[SHA256_HEX_SIZE];
        tuf_key_id(&keys->keys[index], id);
        cJSON *item = json_push(items, json_object());
        json_set_string(item, "role", role);
        json_set_string(item, "id", id);
        json_set_integer(item, "threshold", keys->threshold);
        json_set_string(item, "expires", signed_file->text != NULL ? time : NULL);
        json_set_string(item, "file", find_file(&paths, &keys->keys[index]));
    }
}

static void print_table(const cJSON *items)
{
    AUTO_TABLE struct table table = {0};
    table_init(&table, (const char *const[]){"ROLE", "ID", "NEEDED", "SIGNED UNTIL", "FILE", NULL});
    JSON_FOR (item, items) {
        table_add(&table, "%s", json_string(item, "role"));
        table_add(&table, "%.16s", json_string(item, "id"));
        table_add(&table, "%" PRId64, json_integer(item, "threshold", 0));
        table_add(&table, "%s", json_string_or(item, "expires", "-"));
        table_add(&table, "%s", json_string_or(item, "file", "-"));
    }
    table_print(&table);
}

static int run_list(const struct cli_call *call, struct error *error)
{
    AUTO_PROFILE struct profile profile = {0};
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    if (profile_open(call, &profile, error) < 0 || profile_fetch(&profile, &release, error) < 0) {
        return -1;
    }
    const struct tuf_metadata *root = tuf_roots_newest(&profile.roots);
    const struct tuf_metadata *files[] = {root, &release.targets, &release.snapshot,
                                          &release.timestamp};
    AUTO_JSON cJSON *items = json_array();
    struct tuf_role_keys keys;
    for (enum tuf_role role = TUF_ROOT; role < TUF_ROLE_COUNT; role++) {
        tuf_role_keys(root, role, &keys);
        add_role(items, profile.directory, tuf_role_name(role), &keys, files[role]);
    }
    enrolment_role_keys(&release.targets, &keys);
    add_role(items, profile.directory, KEYRING_ENROLMENT, &keys, &(struct tuf_metadata){0});
    keys = (struct tuf_role_keys){.count = log_config_of(&release.targets) != NULL, .threshold = 1};
    if (keys.count > 0 &&
        log_config_key(log_config_of(&release.targets), &keys.keys[0], error) < 0) {
        return -1;
    }
    add_role(items, profile.directory, LOG_CONFIG_FIELD, &keys, &(struct tuf_metadata){0});
    if (cli_flag(call, "json")) {
        output_json(items);
    } else {
        print_table(items);
    }
    return 0;
}

static int run_public(const struct cli_call *call, struct error *error)
{
    struct public_key key;
    if (keyring_public_key(call->arguments.items[0], &key, error) < 0) {
        return -1;
    }
    char id[SHA256_HEX_SIZE];
    tuf_key_id(&key, id);
    AUTO_FREE char *pem = public_key_to_pem(&key);
    fputs(pem, stdout);
    output_note("the key's id is %s", id);
    return 0;
}

static int run_new(const struct cli_call *call, struct error *error)
{
    if (keyring_create(call, call->arguments.items[0], cli_flag(call, "protect"), error) < 0) {
        return -1;
    }
    return run_public(call, error);
}

static int run_protect(const struct cli_call *call, struct error *error)
{
    const char *path = call->arguments.items[0];
    const char *file = cli_value(call, "new-passphrase-file");
    if (file == NULL && !keyring_is_protected(path)) {
        file = cli_value(call, "passphrase-file");
    }
    AUTO_SIGNER struct signer *signer = NULL;
    AUTO_BUFFER struct buffer text = {0};
    if (keyring_load(call, path, &signer, error) < 0 ||
        keyring_protect(file, path, signer, &text, error) < 0 ||
        file_replace(path, text.data, text.length, 0600, error) < 0) {
        return -1;
    }
    output_line("Protected %s.", path);
    return 0;
}

static const struct cli_command new_command = {
    .name = "new",
    .arguments = "FILE",
    .summary = "make a private key, and print its public half",
    .options =
        (const struct cli_option[]){
            {.name = "protect", .help = "ask for a passphrase"},
            KEYRING_PASSPHRASE_OPTION,
            {0},
        },
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_new,
};

static const struct cli_command public_command = {
    .name = "public",
    .arguments = "FILE",
    .summary = "print the public half of a key",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_public,
};

static const struct cli_command protect_command = {
    .name = "protect",
    .arguments = "FILE",
    .summary = "set or change the passphrase of a key",
    .options =
        (const struct cli_option[]){
            KEYRING_PASSPHRASE_OPTION,
            {.name = "new-passphrase-file",
             .value = "FILE",
             .help = "the passphrase to change it to"},
            {0},
        },
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_protect,
};

static const struct cli_command *const subcommands[] = {
    &new_command,         &public_command,      &protect_command,
    &keys_add_command,    &keys_remove_command, &keys_threshold_command,
    &keys_rotate_command, &keys_renew_command,  NULL,
};

const struct cli_command keys_command = {
    .name = "keys",
    .summary = "list, share and rotate the signing keys",
    .options = listing_options,
    .shared_options = profile_options,
    .subcommands = subcommands,
    .run = run_list,
};
