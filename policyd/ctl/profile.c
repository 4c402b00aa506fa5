#include "policyd/ctl/profile.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/cli/output.h"

#include <stdlib.h>
#include <string.h>

#define SEEN_FILE "seen.json"

enum { SMALL_FILE_LIMIT = 16 << 10 };

const struct cli_option profile_options[] = {
    {.name = "config", .value = "DIR", .help = "keys and settings; default ~/.config/chock/admin"},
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

int profile_read_token(const char *directory, struct buffer *token, struct error *error)
{
    AUTO_FREE char *path = path_join(directory, PROFILE_TOKEN_FILE);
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

int profile_open(const struct cli_call *call, struct profile *profile, struct error *error)
{
    if (profile_directory(call, &profile->directory, error) < 0) {
        return -1;
    }
    AUTO_FREE char *path = path_join(profile->directory, PROFILE_FILE);
    AUTO_FREE char *root_path = path_join(profile->directory, PROFILE_ROOT_FILE);
    AUTO_JSON cJSON *stored = NULL;
    if (!file_exists(path)) {
        return error_set(error, "there is no organisation in %s. Run 'chockctl init' first",
                         profile->directory);
    }
    if (json_read_file(path, SMALL_FILE_LIMIT, &stored, error) < 0) {
        return -1;
    }
    if (json_need_version(stored, PROFILE_VERSION, error) < 0 ||
        api_address_parse(stored, &profile->address, error) < 0) {
        return error_wrap(error, "%s", path);
    }
    if (profile_read_token(profile->directory, &profile->token, error) < 0 ||
        profile_pin_root(root_path, &profile->roots, error) < 0) {
        return -1;
    }
    profile->api = (struct api){
        .client = http_client_create(),
        .address = &profile->address,
        .token = buffer_text(&profile->token),
    };
    return 0;
}

void profile_finish(struct profile *profile)
{
    http_client_release(&profile->api.client);
    tuf_roots_finish(&profile->roots);
    buffer_finish(&profile->token);
    api_address_finish(&profile->address);
    free(STEAL(profile->directory));
}

int profile_load_key(const struct profile *profile, const char *name, struct signer **signer,
                     struct error *error)
{
    AUTO_FREE char *path = path_join(profile->directory, name);
    return signer_load(path, signer, error);
}

int profile_fetch(struct profile *profile, struct tuf_release *release, struct error *error)
{
    AUTO_JSON cJSON *answer = NULL;
    if (api_call(&profile->api, "/v1/repository", NULL, &answer, error) < 0) {
        return -1;
    }
    const cJSON *files = json_get(answer, "files");
    struct tuf_update update = {.roots = &profile->roots};
    if (tuf_roots_follow(&profile->roots, files, error) < 0 ||
        (json_integer(answer, "release", -1) != 0 &&
         tuf_release_update(&update, files, release, error) < 0)) {
        return error_wrap(error, "the server's repository does not verify");
    }
    profile_remember_release(profile, release->targets.version);
    return 0;
}

int64_t profile_highest_release(const struct profile *profile)
{
    AUTO_FREE char *path = path_join(profile->directory, SEEN_FILE);
    AUTO_JSON cJSON *seen = NULL;
    struct error absent = {0};
    json_read_file(path, SMALL_FILE_LIMIT, &seen, &absent);
    return json_integer(seen, "release", 0);
}

void profile_remember_release(const struct profile *profile, int64_t release)
{
    if (release <= profile_highest_release(profile)) {
        return;
    }
    AUTO_FREE char *path = path_join(profile->directory, SEEN_FILE);
    AUTO_JSON cJSON *seen = json_object();
    json_set_integer(seen, "version", PROFILE_VERSION);
    json_set_integer(seen, "release", release);
    struct error error = {0};
    if (json_write_file(path, seen, 0600, &error) < 0) {
        output_warning("%s", error.message);
    }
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
