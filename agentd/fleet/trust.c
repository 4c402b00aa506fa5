#include "agentd/fleet/trust.h"

#include "common/base/path.h"
#include "common/base/text.h"

#include <errno.h>
#include <string.h>

#define TRUST_FILE "trust.json"

enum { TRUST_VERSION = 1 };

/* Moves a verified release and its groups into the trust. */
static void adopt(struct trust *trust, struct tuf_release *release, struct strings *groups)
{
    tuf_release_finish(&trust->release);
    strings_finish(&trust->groups);
    policy_release(&trust->policy);
    error_clear(&trust->fault);
    trust->release = *release;
    trust->groups = *groups;
    *release = (struct tuf_release){0};
    *groups = (struct strings){0};
    if (tuf_ceilings_policy(&trust->release.ceilings, &trust->policy, &trust->fault) == 0 &&
        tuf_release_lacks_default(&trust->release, &trust->groups)) {
        error_set(&trust->fault,
                  TUF_DEFAULT_CEILING " binds this device, and the server has not sent it. If "
                                      "that lasts, an administrator must upgrade chock-policyd");
    }
}

static int read_groups(const cJSON *object, struct strings *groups, struct error *error)
{
    if (json_need_strings(object, "groups", groups, error) < 0) {
        return -1;
    }
    if (groups->count > TUF_MAX_CEILINGS) {
        return error_set(error, "a device is in at most %d groups", TUF_MAX_CEILINGS);
    }
    for (size_t index = 0; index < groups->count; index++) {
        if (tuf_check_group(groups->items[index], error) < 0) {
            return -1;
        }
    }
    return 0;
}

/* Nobody signs the list of groups, so damage to it shows only as a ceiling that is left over. */
static int check_all_taken(const cJSON *files, const struct tuf_release *release,
                           struct error *error)
{
    size_t stored = 0;
    const cJSON *file = NULL;
    JSON_EACH (file, files) {
        stored += text_starts_with(file->string, "targets/");
    }
    return stored == release->ceilings.count
               ? 0
               : error_set(error, "it holds the ceiling of a group that it does not list");
}

static int restore(struct trust *trust, const cJSON *stored, struct error *error)
{
    AUTO_STRINGS struct strings groups = {0};
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    struct tuf_update update = {.roots = &trust->roots, .groups = &groups};
    cJSON *files = NULL;
    if (json_need_version(stored, TRUST_VERSION, error) < 0 ||
        json_need_object(stored, "files", &files, error) < 0 ||
        read_groups(stored, &groups, error) < 0 ||
        json_need_integer(stored, "root", &update.root_version, error) < 0 ||
        tuf_roots_follow(&trust->roots, files, error) < 0) {
        return -1;
    }
    if (update.root_version == 0) {
        return 0; /* Roots arrived before any release did. */
    }
    if (tuf_release_update(&update, files, &release, error) < 0 ||
        check_all_taken(files, &release, error) < 0) {
        return -1;
    }
    adopt(trust, &release, &groups);
    return 0;
}

int trust_load(const char *directory, const char *pinned_root, struct trust *trust,
               struct error *error)
{
    struct trust loaded = {0};
    if (tuf_roots_pin(&loaded.roots, pinned_root, error) < 0) {
        return error_wrap(error, "the root pinned in %s", directory);
    }
    AUTO_FREE char *path = path_join(directory, TRUST_FILE);
    AUTO_JSON cJSON *stored = NULL;
    struct error fault = {0};
    if (json_read_file(path, TUF_FILES_LIMIT, &stored, &fault) < 0) {
        if (fault.number != ENOENT) {
            loaded.fault = fault;
        }
    } else if (restore(&loaded, stored, &fault) < 0) {
        error_set(&loaded.fault, "%s: %s", path, fault.message);
    }
    *trust = loaded;
    return 0;
}

static int save(const char *directory, const struct tuf_roots *roots,
                const struct tuf_release *release, const struct strings *groups,
                struct error *error)
{
    AUTO_JSON cJSON *stored = json_object();
    json_set_integer(stored, "version", TRUST_VERSION);
    json_set_integer(stored, "root", release->root_version);
    json_set_strings(stored, "groups", groups);
    cJSON *files = json_set(stored, "files", json_object());
    tuf_roots_export(roots, files);
    tuf_release_export(release, files);
    AUTO_FREE char *path = path_join(directory, TRUST_FILE);
    return json_write_file(path, stored, 0644, error);
}

int trust_keep_roots(const char *directory, const char *pinned_root, const cJSON *files,
                     struct error *error)
{
    AUTO_TUF_ROOTS struct tuf_roots roots = {0};
    if (tuf_roots_pin(&roots, pinned_root, error) < 0 ||
        tuf_roots_follow(&roots, files, error) < 0) {
        return -1;
    }
    return save(directory, &roots, &(struct tuf_release){0}, &(struct strings){0}, error);
}

/* Everything but the timestamp, which a server must always send. */
static cJSON *held_files(const struct trust *trust)
{
    cJSON *files = json_object();
    if (trust->release.targets.version != 0) {
        tuf_metadata_export(&trust->release.snapshot, files);
        tuf_metadata_export(&trust->release.targets, files);
        tuf_ceilings_export(&trust->release.ceilings, files);
    }
    return files;
}

static int update_roots(struct trust *trust, const char *directory, const cJSON *files,
                        struct error *error)
{
    size_t before = trust->roots.count;
    int result = tuf_roots_follow(&trust->roots, files, error);
    if (trust->roots.count != before &&
        save(directory, &trust->roots, &trust->release, &trust->groups, error) < 0) {
        return -1;
    }
    return result;
}

int trust_update(struct trust *trust, const char *directory, cJSON *offer, int64_t lowest_release,
                 int64_t now_ms, struct error *error)
{
    AUTO_STRINGS struct strings groups = {0};
    cJSON *files = NULL;
    if (json_need_object(offer, "files", &files, error) < 0 ||
        read_groups(offer, &groups, error) < 0 ||
        update_roots(trust, directory, files, error) < 0) {
        return -1;
    }
    AUTO_JSON cJSON *held = held_files(trust);
    const cJSON *file = NULL;
    JSON_EACH (file, held) {
        if (json_get(files, file->string) == NULL) {
            json_set_string(files, file->string, file->valuestring);
        }
    }
    struct tuf_update update = {
        .roots = &trust->roots,
        .previous = &trust->release,
        .lowest_release = lowest_release,
        .now_ms = now_ms,
        .groups = &groups,
    };
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    if (tuf_release_update(&update, files, &release, error) < 0 ||
        save(directory, &trust->roots, &release, &groups, error) < 0) {
        return -1;
    }
    adopt(trust, &release, &groups);
    return 0;
}

int trust_check_expiry(const struct trust *trust, int64_t now_ms, struct error *error)
{
    return tuf_release_check_expiry(&trust->release, tuf_roots_newest(&trust->roots), now_ms,
                                    error);
}

cJSON *trust_digests(const struct trust *trust, size_t limit)
{
    cJSON *digests = json_object();
    AUTO_JSON cJSON *held = held_files(trust);
    for (const cJSON *file = held->child; file != NULL && limit > 0; file = file->next, limit--) {
        char digest[SHA256_HEX_SIZE];
        sha256_hex(file->valuestring, strlen(file->valuestring), digest);
        json_set_string(digests, file->string, digest);
    }
    return digests;
}

void trust_finish(struct trust *trust)
{
    tuf_roots_finish(&trust->roots);
    tuf_release_finish(&trust->release);
    strings_finish(&trust->groups);
    policy_release(&trust->policy);
}
