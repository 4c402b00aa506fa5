#include "agentd/state/trusted_release.h"

#include "common/base/path.h"
#include "common/base/text.h"

#include <errno.h>
#include <string.h>

#define TRUST_FILE "trust.json"

enum { TRUST_VERSION = 1 };

/* Moves a verified release and its groups into the trust. */
static void adopt(struct trusted_release *trusted, struct tuf_release *release,
                  struct strings *groups)
{
    tuf_release_finish(&trusted->release);
    strings_finish(&trusted->groups);
    policy_release(&trusted->policy);
    error_clear(&trusted->fault);
    trusted->release = *release;
    trusted->groups = *groups;
    *release = (struct tuf_release){0};
    *groups = (struct strings){0};
    if (tuf_ceilings_policy(&trusted->release.ceilings, &trusted->policy, &trusted->fault) == 0 &&
        tuf_release_lacks_default(&trusted->release, &trusted->groups)) {
        error_set(&trusted->fault,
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
    JSON_FOR (file, files) {
        stored += text_starts_with(file->string, "targets/");
    }
    return stored == release->ceilings.count
               ? 0
               : error_set(error, "it holds the ceiling of a group that it does not list");
}

static int restore(struct trusted_release *trusted, const cJSON *stored, struct error *error)
{
    AUTO_STRINGS struct strings groups = {0};
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    struct tuf_update update = {.roots = &trusted->roots, .groups = &groups};
    cJSON *files = NULL;
    if (json_need_version(stored, TRUST_VERSION, error) < 0 ||
        json_need_object(stored, "files", &files, error) < 0 ||
        read_groups(stored, &groups, error) < 0 ||
        json_need_integer(stored, "root", &update.root_version, error) < 0 ||
        tuf_roots_follow(&trusted->roots, files, error) < 0) {
        return -1;
    }
    if (update.root_version == 0) {
        return 0; /* Roots arrived before any release did. */
    }
    if (tuf_release_update(&update, files, &release, error) < 0 ||
        check_all_taken(files, &release, error) < 0) {
        return -1;
    }
    adopt(trusted, &release, &groups);
    return 0;
}

int trusted_release_load(const char *directory, const char *pinned_root,
                         struct trusted_release *trusted, struct error *error)
{
    struct trusted_release loaded = {0};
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
    *trusted = loaded;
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

int trusted_release_keep_roots(const char *directory, const char *pinned_root, const cJSON *files,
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
static cJSON *held_files(const struct trusted_release *trusted)
{
    cJSON *files = json_object();
    if (trusted->release.targets.version != 0) {
        tuf_metadata_export(&trusted->release.snapshot, files);
        tuf_metadata_export(&trusted->release.targets, files);
        tuf_ceilings_export(&trusted->release.ceilings, files);
    }
    return files;
}

static int update_roots(struct trusted_release *trusted, const char *directory, const cJSON *files,
                        struct error *error)
{
    size_t before = trusted->roots.count;
    int result = tuf_roots_follow(&trusted->roots, files, error);
    if (trusted->roots.count != before &&
        save(directory, &trusted->roots, &trusted->release, &trusted->groups, error) < 0) {
        return -1;
    }
    return result;
}

int trusted_release_update(struct trusted_release *trusted, const char *directory, cJSON *offer,
                           int64_t lowest_release, int64_t now_ms, struct error *error)
{
    AUTO_STRINGS struct strings groups = {0};
    cJSON *files = NULL;
    if (json_need_object(offer, "files", &files, error) < 0 ||
        read_groups(offer, &groups, error) < 0 ||
        update_roots(trusted, directory, files, error) < 0) {
        return -1;
    }
    AUTO_JSON cJSON *held = held_files(trusted);
    JSON_FOR (file, held) {
        if (json_get(files, file->string) == NULL) {
            json_set_string(files, file->string, file->valuestring);
        }
    }
    struct tuf_update update = {
        .roots = &trusted->roots,
        .previous = &trusted->release,
        .lowest_release = lowest_release,
        .now_ms = now_ms,
        .groups = &groups,
    };
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    if (tuf_release_update(&update, files, &release, error) < 0 ||
        save(directory, &trusted->roots, &release, &groups, error) < 0) {
        return -1;
    }
    adopt(trusted, &release, &groups);
    return 0;
}

int trusted_release_check_expiry(const struct trusted_release *trusted, int64_t now_ms,
                                 struct error *error)
{
    return tuf_release_check_expiry(&trusted->release, tuf_roots_newest(&trusted->roots), now_ms,
                                    error);
}

cJSON *trusted_release_digests(const struct trusted_release *trusted, size_t limit)
{
    cJSON *digests = json_object();
    AUTO_JSON cJSON *held = held_files(trusted);
    for (const cJSON *file = held->child; file != NULL && limit > 0; file = file->next, limit--) {
        char digest[SHA256_HEX_SIZE];
        sha256_hex(file->valuestring, strlen(file->valuestring), digest);
        json_set_string(digests, file->string, digest);
    }
    return digests;
}

void trusted_release_finish(struct trusted_release *trusted)
{
    tuf_roots_finish(&trusted->roots);
    tuf_release_finish(&trusted->release);
    strings_finish(&trusted->groups);
    policy_release(&trusted->policy);
}
