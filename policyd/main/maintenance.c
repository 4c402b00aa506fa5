#include "policyd/main/maintenance.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/crypto/random.h"
#include "common/tuf/enrolment.h"
#include "policyd/http/auth.h"
#include "policyd/main/state_directory.h"
#include "policyd/store/audit_trail.h"
#include "policyd/store/copy.h"
#include "policyd/store/schema.h"
#include "policyd/store/sqlite.h"
#include "policyd/store/tokens.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define OPERATOR "(server)"

enum { KEY_FILE_LIMIT = 256 << 10, TOKEN_BYTES = 32 };

static const struct cli_option store_options[] = {
    {.name = "state", .value = "DIR", .help = "the server's directory", .required = true},
    {.name = "db", .value = "URL", .help = "the database; default sqlite:DIR/" STATE_DATABASE},
    {0},
};

static int open_existing(const struct cli_call *call, struct database **database,
                         struct error *error)
{
    AUTO_FREE char *url = NULL;
    if (state_directory_database_url(cli_value(call, "state"), cli_value(call, "db"), &url, error) <
        0) {
        return -1;
    }
    if (text_starts_with(url, SQLITE_SCHEME) && !file_exists(url + strlen(SQLITE_SCHEME))) {
        return error_set(error, "there is no database at %s: check --state, or give --db",
                         url + strlen(SQLITE_SCHEME));
    }
    return database_open(url, database, error) < 0 ? -1 : schema_check(*database, error);
}

static int copy_store(const struct cli_call *call, const char *target_url, int64_t *rows,
                      struct error *error)
{
    AUTO_DATABASE struct database *source = NULL;
    AUTO_DATABASE struct database *target = NULL;
    if (open_existing(call, &source, error) < 0 || database_open(target_url, &target, error) < 0) {
        return -1;
    }
    return store_copy(source, target, rows, error);
}

static int copy_keys(const char *source, const char *target, struct error *error)
{
    AUTO_STRINGS struct strings names = {0};
    if (directory_list(source, &names, error) < 0) {
        return -1;
    }
    if (!strings_contain(&names, "snapshot.pem")) {
        return error_set(error, "%s holds no server's keys", source);
    }
    for (size_t index = 0; index < names.count; index++) {
        AUTO_FREE char *from = path_join(source, names.items[index]);
        AUTO_FREE char *to = path_join(target, names.items[index]);
        AUTO_BUFFER struct buffer key = {0};
        if (text_ends_with(from, ".pem") &&
            (file_read(from, KEY_FILE_LIMIT, &key, error) < 0 ||
             file_create(to, key.data, key.length, 0600, error) < 0)) {
            return -1;
        }
    }
    return 0;
}

/* It gets its name only once it is whole. */
static int run_backup(const struct cli_call *call, struct error *error)
{
    AUTO_FREE char *target = xstrdup(call->arguments.items[0]);
    while (strlen(target) > 1 && text_ends_with(target, "/")) {
        target[strlen(target) - 1] = '\0';
    }
    if (file_exists(target)) {
        return error_set(error, "%s exists already: name a new directory", target);
    }
    AUTO_FREE char *partial = xasprintf("%s.partial-XXXXXX", target);
    if (mkdtemp(partial) == NULL) {
        return error_errno(error, "cannot make %s", target);
    }
    AUTO_FREE char *url = xasprintf(SQLITE_SCHEME "%s/" STATE_DATABASE, partial);
    int64_t rows = 0;
    if (copy_keys(cli_value(call, "state"), partial, error) < 0 ||
        copy_store(call, url, &rows, error) < 0 || directory_sync(partial, error) < 0 ||
        (rename(partial, target) < 0 && error_errno(error, "cannot make %s", target) < 0)) {
        struct error ignored = {0};
        tree_remove(partial, &ignored);
        return -1;
    }
    AUTO_FREE char *parent = path_join(target, "..");
    if (directory_sync(parent, error) < 0) {
        return -1;
    }
    output_line("Backed up the keys and %" PRId64 " rows to %s", rows, target);
    return 0;
}

const struct cli_command backup_command = {
    .name = "backup",
    .arguments = "NEW_DIR",
    .summary = "copy the keys and one instant of the database, while serving",
    .details = "From either kind of database, NEW_DIR is a state directory that can be served.",
    .options = store_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .activity = "copying the database",
    .run = run_backup,
};

static int run_migrate(const struct cli_call *call, struct error *error)
{
    static const char note[] = "chock-policyd migrate moved this fleet to another database.\n";
    const char *directory = cli_value(call, "state");
    if (!file_exists(directory)) {
        return error_set(error, "there is no directory %s", directory);
    }
    AUTO_CLOSE int lock = state_directory_lock(directory, error);
    if (lock < 0) {
        return error->number == 0 ? error_advise(error, "Stop it first") : -1;
    }
    AUTO_FREE char *moved = path_join(directory, STATE_MOVED);
    int64_t rows = 0;
    if (copy_store(call, cli_value(call, "to"), &rows, error) < 0 ||
        file_replace(moved, note, strlen(note), 0600, error) < 0) {
        return -1;
    }
    output_line("Moved %" PRId64 " rows. Serve with --db and the new database's URL", rows);
    return 0;
}

const struct cli_command migrate_command = {
    .name = "migrate",
    .summary = "move a stopped fleet, or a backup, to an empty database",
    .options =
        (const struct cli_option[]){
            {.name = "to", .value = "URL", .help = "the new database", .required = true},
            {0},
        },
    .shared_options = store_options,
    .activity = "copying the database",
    .run = run_migrate,
};

static int add_admin(struct database *database, const char *name, const char *token,
                     struct error *error)
{
    const char *role = auth_role_name(ACCESS_ADMIN);
    char digest[SHA256_HEX_SIZE];
    sha256_hex(token, strlen(token), digest);
    AUTO_JSON cJSON *namesake = NULL;
    if (store_token_by_name(database, name, &namesake, error) < 0) {
        return -1;
    }
    if (namesake != NULL || text_equal(name, role)) {
        return error_set(error, "the name '%s' is taken: choose another", name);
    }
    if (store_add_token(database, digest, name, role, 0, error) < 0) {
        return -1;
    }
    return store_audit(database, OPERATOR, "token.create", name, role, error);
}

static int run_recover(const struct cli_call *call, struct error *error)
{
    const char *name = call->arguments.items[0];
    AUTO_DATABASE struct database *database = NULL;
    AUTO_FREE char *digits = random_hex(TOKEN_BYTES);
    AUTO_FREE char *token = xasprintf("chock-token-%s", digits);
    if (enrolment_check_name("a token's name", name, error) < 0 ||
        open_existing(call, &database, error) < 0 || database_begin(database, error) < 0 ||
        database_end(database, add_admin(database, name, token, error), error) < 0) {
        return -1;
    }
    output_line("%s", token);
    return 0;
}

const struct cli_command recover_command = {
    .name = "recover",
    .arguments = "NAME",
    .summary = "print a new admin token, for when all others are lost",
    .options = store_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_recover,
};
