#include "policyd/ctl/profile.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/tuf/enrolment.h"
#include "common/tuf/pins.h"

#include <inttypes.h>
#include <stdlib.h>

#define SEEN_FILE "seen.json"

enum { SMALL_FILE_LIMIT = 16 << 10 };

const struct cli_option profile_options[] = {
    PROFILE_CONFIG_OPTION,
    {.name = "server", .value = "URL", .help = "the server, in place of the stored one"},
    {.name = "pin", .value = "PIN", .help = "the pin of its TLS key, if it is self-signed"},
    {.name = "token-file", .value = "FILE", .help = "the API token, in place of the stored one"},
    {.name = "root", .value = "FILE", .help = "the pinned root, in place of the stored one"},
    {0},
};

int profile_directory(const struct cli_call *call, char **directory, struct error *error)
{
    const char *given = cli_value(call, "config");
    if (given == NULL) {
        return path_xdg(PATH_CONFIG, "chock/admin", directory, error);
    }
    if (given[0] == '\0') {
        return error_set(error, "--config needs a directory's name");
    }
    *directory = xstrdup(given);
    return 0;
}

static int read_token(const char *path, struct buffer *token, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(path, SMALL_FILE_LIMIT, &text, error) < 0) {
        return -1;
    }
    if (text_normalise_saved(&text, error) < 0 || text.length == 0) {
        return error_set(error, "%s holds no token", path);
    }
    buffer_append_text(token, text_trim(text.data));
    return 0;
}

int profile_read_token(const char *directory, struct buffer *token, struct error *error)
{
    AUTO_FREE char *path = path_join(directory, PROFILE_TOKEN_FILE);
    return read_token(path, token, error);
}

int profile_pin_root(const char *path, struct tuf_roots *roots, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(path, 4 * TUF_METADATA_LIMIT, &text, error) < 0) {
        return -1;
    }
    if (text_normalise_saved(&text, error) < 0 ||
        json_validate(buffer_text(&text), text.length, error) < 0 ||
        tuf_roots_pin(roots, buffer_text(&text), error) < 0) {
        return error_wrap(error, "%s", path);
    }
    return 0;
}

static int check_exists(const struct profile *profile, const char *path, const char *flag,
                        struct error *error)
{
    if (!file_exists(path)) {
        return error_set(error,
                         "there is no organisation in %s. Run 'chockctl init' first, or give %s",
                         profile->directory, flag);
    }
    return 0;
}

int profile_open_offline(const struct cli_call *call, struct profile *profile, struct error *error)
{
    profile->call = call;
    if (profile_directory(call, &profile->directory, error) < 0) {
        return -1;
    }
    if (cli_value(call, "root") != NULL) {
        return profile_pin_root(cli_value(call, "root"), &profile->roots, error);
    }
    AUTO_FREE char *root_path = path_join(profile->directory, PROFILE_ROOT_FILE);
    AUTO_FREE char *seen_path = path_join(profile->directory, SEEN_FILE);
    if (check_exists(profile, root_path, "--root", error) < 0 ||
        profile_pin_root(root_path, &profile->roots, error) < 0) {
        return -1;
    }
    if (!file_exists(seen_path)) {
        profile->seen = json_object();
        return 0;
    }
    if (json_read_file(seen_path, TUF_FILES_LIMIT, &profile->seen, error) < 0 ||
        json_need_version(profile->seen, PROFILE_VERSION, error) < 0 ||
        tuf_roots_follow(&profile->roots, json_get(profile->seen, "roots"), error) < 0) {
        return error_wrap(error, "%s", seen_path);
    }
    return 0;
}

static int read_address(struct profile *profile, struct error *error)
{
    const char *url = cli_value(profile->call, "server");
    const char *pin = cli_value(profile->call, "pin");
    AUTO_FREE char *path = path_join(profile->directory, PROFILE_FILE);
    AUTO_JSON cJSON *stored = url != NULL ? json_object() : NULL;
    if (url != NULL) {
        json_set_string(stored, "server", url);
        json_set(stored, "pins", json_array());
    } else if (check_exists(profile, path, "--server", error) < 0 ||
               json_read_file(path, SMALL_FILE_LIMIT, &stored, error) < 0) {
        return -1;
    } else if (json_need_version(stored, PROFILE_VERSION, error) < 0) {
        return error_wrap(error, "%s", path);
    }
    if (pin != NULL) {
        json_push_string(json_set(stored, "pins", json_array()), pin);
    }
    if (api_address_parse(stored, &profile->address, error) < 0) {
        return url != NULL || pin != NULL ? -1 : error_wrap(error, "%s", path);
    }
    return 0;
}

static void save(const struct profile *profile, const char *name, cJSON *content)
{
    AUTO_FREE char *path = path_join(profile->directory, name);
    struct error error = {0};
    json_set_integer(content, "version", PROFILE_VERSION);
    if (json_write_file(path, content, 0600, &error) < 0) {
        output_warning("%s", error.message);
    }
}

static bool repin(void *context)
{
    struct profile *profile = context;
    struct strings pins = {0};
    struct error refused = {0};
    if (pins_recover(profile->api.client, &profile->address,
                     tuf_roots_newest(&profile->roots)->digest, &pins, &refused) < 0) {
        return false;
    }
    strings_finish(&profile->address.pins);
    profile->address.pins = pins;
    AUTO_JSON cJSON *stored = json_object();
    api_address_write(&profile->address, stored);
    save(profile, PROFILE_FILE, stored);
    output_note("the server has a new TLS key, which its timestamp key vouches for");
    return true;
}

int profile_open(const struct cli_call *call, struct profile *profile, struct error *error)
{
    const char *token_file = cli_value(call, "token-file");
    if (profile_open_offline(call, profile, error) < 0 || read_address(profile, error) < 0 ||
        (token_file != NULL ? read_token(token_file, &profile->token, error)
                            : profile_read_token(profile->directory, &profile->token, error)) < 0) {
        return -1;
    }
    bool is_stored = cli_value(call, "server") == NULL && cli_value(call, "pin") == NULL;
    profile->api = (struct api){
        .client = http_client_create(),
        .address = &profile->address,
        .token = buffer_text(&profile->token),
        .repin = is_stored ? repin : NULL,
        .context = profile,
    };
    return 0;
}

void profile_finish(struct profile *profile)
{
    http_client_release(&profile->api.client);
    tuf_roots_finish(&profile->roots);
    buffer_finish(&profile->token);
    api_address_finish(&profile->address);
    json_release(&profile->seen);
    free(STEAL(profile->directory));
}

int profile_load_enrolment_key(const struct profile *profile, const struct tuf_release *release,
                               struct signer **signer, struct error *error)
{
    const cJSON *named = json_get(tuf_metadata_extension(&release->targets), ENROLMENT_KEYS);
    AUTO_STRINGS struct strings paths = {0};
    keyring_paths(profile->call, profile->directory, KEYRING_ENROLMENT, &paths);
    for (size_t index = 0; index < paths.count; index++) {
        struct public_key key;
        if (keyring_public_key(paths.items[index], &key, error) < 0) {
            return -1;
        }
        if (named == NULL || enrolment_keys_contain(named, &key)) {
            return keyring_load(profile->call, paths.items[index], signer, error);
        }
    }
    return error_set(error,
                     "%s has no " PROFILE_ENROLMENT_KEY " that is in force. Name one with --key",
                     profile->directory);
}

static void warn_of_expiry(const struct profile *profile, const struct tuf_release *release,
                           const cJSON *answer)
{
    AUTO_STRINGS struct strings warnings = {0};
    int64_t now_ms = clock_now_ms();
    int64_t tls_ms = 0;
    const char *tls_time = json_string_or(answer, "tls_expires", "");
    tuf_release_warnings(release, tuf_roots_newest(&profile->roots), now_ms, &warnings);
    if (clock_parse(tls_time, &tls_ms) && tls_ms - now_ms < TUF_RENEW_WITHIN_MS) {
        strings_addf(&warnings, "the server's TLS certificate is valid only until %s", tls_time);
    }
    output_warnings(&warnings);
}

/* Leaves `release` empty if the server has lost the newest root, or a release that it demands. */
static int fetch(struct profile *profile, struct tuf_release *release, struct error *error)
{
    AUTO_JSON cJSON *answer = NULL;
    if (api_call(&profile->api, "/v1/repository", NULL, &answer, error) < 0) {
        return -1;
    }
    const cJSON *files = json_get(answer, "files");
    AUTO_FREE char *path = tuf_metadata_path(TUF_ROOT, tuf_roots_newest(&profile->roots)->version);
    profile->server_release = json_integer(answer, "release", -1);
    profile->server_lacks_root = json_get(files, path) == NULL;
    struct tuf_update update = {.roots = &profile->roots};
    if (tuf_roots_recall(&profile->roots, files, error) < 0 ||
        tuf_roots_recall(&profile->roots, json_get(profile->seen, "roots"), error) < 0 ||
        tuf_roots_follow(&profile->roots, files, error) < 0 ||
        (profile->server_release != 0 && !profile->server_lacks_root &&
         tuf_release_update(&update, files, release, error) < 0)) {
        return error_wrap(error, "the server's repository does not verify");
    }
    if (release->targets.version != 0) {
        profile->server_release = release->targets.version;
    }
    profile_remember(profile, release);
    warn_of_expiry(profile, release, answer);
    return 0;
}

static int refuse_lost_root(const struct profile *profile, struct error *error)
{
    return error_set(error,
                     "the server lacks root %" PRId64
                     ". If it was restored from a backup, run 'chockctl keys rotate snapshot "
                     "timestamp' where the last release was seen",
                     tuf_roots_newest(&profile->roots)->version);
}

int profile_fetch(struct profile *profile, struct tuf_release *release, struct error *error)
{
    if (fetch(profile, release, error) < 0) {
        return -1;
    }
    return profile->server_lacks_root ? refuse_lost_root(profile, error) : 0;
}

int profile_fetch_latest(struct profile *profile, struct tuf_release *release, struct error *error)
{
    if (fetch(profile, release, error) < 0) {
        return -1;
    }
    int64_t highest = profile_highest_release(profile);
    int64_t lowest = json_integer(tuf_metadata_extension(tuf_roots_newest(&profile->roots)),
                                  "lowest_release", 0);
    if (highest < lowest && release->targets.version < lowest) {
        return error_set(
            error, "the server lacks release %" PRId64 ". Work where that was last seen", lowest);
    }
    if (highest <= release->targets.version) {
        return profile->server_lacks_root && profile->server_release != 0
                   ? refuse_lost_root(profile, error)
                   : 0;
    }
    tuf_release_finish(release);
    return tuf_release_read(tuf_roots_newest(&profile->roots), highest, NULL,
                            json_get(profile->seen, "files"), release, error);
}

int profile_fetch_ceilings(struct profile *profile, const char *number,
                           struct tuf_ceilings *ceilings, struct error *error)
{
    uint64_t version = 0;
    if (!text_parse_unsigned(number, INT64_MAX, &version) || version == 0) {
        return error_set(error, "'%s' is no release's number: see 'chockctl releases'", number);
    }
    AUTO_FREE char *target = xasprintf("/v1/release?number=%" PRIu64, version);
    AUTO_JSON cJSON *answer = NULL;
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    if (api_call(&profile->api, target, NULL, &answer, error) < 0) {
        return -1;
    }
    const cJSON *files = json_get(answer, "files");
    if (tuf_roots_recall(&profile->roots, files, error) < 0 ||
        tuf_roots_follow(&profile->roots, files, error) < 0) {
        return -1;
    }
    const struct tuf_metadata *root =
        tuf_roots_find(&profile->roots, json_integer(answer, "root", 0));
    if (root == NULL) {
        return error_set(error, "release %s names a root that is not trusted", number);
    }
    if (tuf_release_read(root, (int64_t)version, NULL, files, &release, error) < 0) {
        return -1;
    }
    tuf_ceilings_copy(ceilings, &release.ceilings, 0);
    return 0;
}

int64_t profile_highest_release(const struct profile *profile)
{
    return json_integer(profile->seen, "release", 0);
}

void profile_remember(struct profile *profile, const struct tuf_release *release)
{
    const struct tuf_metadata *root = tuf_roots_newest(&profile->roots);
    keyring_settle(profile->directory, root, &release->targets);
    bool is_new_root = root->version > json_integer(profile->seen, "root", 0);
    /* Only the loss of a targets key, whose thief could have signed any number, lowers it. */
    const struct tuf_metadata *old =
        tuf_roots_find(&profile->roots, json_integer(profile->seen, "root", 0));
    bool forgets =
        old != NULL && release->targets.version != 0 && tuf_role_lost_key(old, root, TUF_TARGETS);
    bool is_highest = forgets || release->targets.version > profile_highest_release(profile);
    if (profile->seen == NULL || (!is_new_root && !is_highest)) {
        return;
    }
    json_set_integer(profile->seen, "root", root->version);
    tuf_roots_export(&profile->roots, json_set(profile->seen, "roots", json_object()));
    if (is_highest) {
        json_set_integer(profile->seen, "release", release->targets.version);
        tuf_release_export(release, json_set(profile->seen, "files", json_object()));
    }
    save(profile, SEEN_FILE, profile->seen);
}

int profile_expiry(const struct cli_call *call, const char *fallback, int64_t *expires_ms,
                   struct error *error)
{
    const char *text = cli_value(call, "expires") != NULL ? cli_value(call, "expires") : fallback;
    int64_t duration_ms = 0;
    if (!clock_parse_duration(text, &duration_ms) || duration_ms == 0) {
        return error_set(error, "--expires takes a duration such as 12h or 30d, not '%s'", text);
    }
    /* Documents hold whole seconds, so round up. */
    *expires_ms = (clock_now_ms() + duration_ms + 999) / 1000 * 1000;
    return 0;
}
