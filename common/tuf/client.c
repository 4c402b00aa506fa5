#include "common/tuf/client.h"

#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <string.h>

/* The versions below which an update is a rollback. */
struct floors {
    const struct tuf_release *online; /* For timestamp and snapshot; may be NULL. */
    const struct tuf_metadata *targets;
};

/* What a timestamp says of its snapshot, or a snapshot of its targets. */
static const cJSON *entry_for_next(const struct tuf_metadata *metadata)
{
    const char *name = metadata->role == TUF_TIMESTAMP ? "snapshot.json" : "targets.json";
    return json_get(json_get(metadata->body, "meta"), name);
}

/* Finds a file, and holds it to the length and hash in `entry`, if there is one. */
static int find_file(const cJSON *files, const char *path, const cJSON *entry, const char **text,
                     struct error *error)
{
    const char *found = json_string(files, path);
    if (found == NULL) {
        return error_set(error, "%s is missing", path);
    }
    if (entry != NULL) {
        char digest[SHA256_HEX_SIZE];
        size_t length = strlen(found);
        sha256_hex(found, length, digest);
        if (json_integer(entry, "length", -1) != (int64_t)length ||
            !text_equal(json_string(json_get(entry, "hashes"), "sha256"), digest)) {
            return error_set(
                error, "%s was tampered with: its length or hash is not the signed one", path);
        }
    }
    *text = found;
    return 0;
}

/* On failure `metadata` may be filled, and the caller finishes it. */
static int load(const struct tuf_metadata *root, enum tuf_role role, int64_t version,
                const cJSON *entry, const cJSON *files, struct tuf_metadata *metadata,
                struct error *error)
{
    AUTO_FREE char *path = tuf_metadata_path(role, version);
    const char *text = NULL;
    if (find_file(files, path, entry, &text, error) < 0 ||
        tuf_metadata_parse(role, text, metadata, error) < 0 ||
        (role == TUF_TARGETS && tuf_metadata_check_org(metadata, root, error) < 0) ||
        tuf_metadata_verify(metadata, root, error) < 0) {
        return -1;
    }
    if (role != TUF_TIMESTAMP && metadata->version != version) {
        return error_set(error, "%s holds version %" PRId64, path, metadata->version);
    }
    return 0;
}

static int load_next(const struct tuf_metadata *root, const struct tuf_metadata *parent,
                     const cJSON *files, struct tuf_metadata *metadata, struct error *error)
{
    enum tuf_role role = parent->role == TUF_TIMESTAMP ? TUF_SNAPSHOT : TUF_TARGETS;
    const cJSON *entry = entry_for_next(parent);
    int64_t version = json_integer(entry, "version", 0);
    if (version < 1) {
        return error_set(error, "the %s metadata names no %s version", tuf_role_name(parent->role),
                         tuf_role_name(role));
    }
    return load(root, role, version, entry, files, metadata, error);
}

static int load_ceiling(const cJSON *entry, const cJSON *files, struct tuf_ceilings *ceilings,
                        struct error *error)
{
    const char *digest = json_string_or(json_get(entry, "hashes"), "sha256", "");
    if (!hex_is_valid(digest, SHA256_HEX_SIZE - 1)) {
        return error_set(error, "the release gives no SHA-256 for %s", entry->string);
    }
    AUTO_FREE char *path = tuf_ceiling_path(entry->string, digest);
    const char *text = NULL;
    if (find_file(files, path, entry, &text, error) < 0) {
        return -1;
    }
    tuf_ceilings_add(ceilings, entry->string, text);
    return 0;
}

int tuf_release_load_ceilings(struct tuf_release *release, const struct strings *groups,
                              const cJSON *files, struct error *error)
{
    const cJSON *targets = json_get(release->targets.body, "targets");
    const cJSON *entry = json_get(targets, TUF_ORG_CEILING);
    if (entry == NULL) {
        return error_set(error, "release %" PRId64 " has no " TUF_ORG_CEILING,
                         release->targets.version);
    }
    if (load_ceiling(entry, files, &release->ceilings, error) < 0) {
        return -1;
    }
    JSON_EACH (entry, targets) {
        AUTO_FREE char *group = tuf_ceiling_group(entry->string);
        bool wanted = group != NULL && (groups == NULL || strings_contain(groups, group));
        if (wanted && load_ceiling(entry, files, &release->ceilings, error) < 0) {
            return -1;
        }
    }
    return tuf_ceilings_check_size(&release->ceilings, error);
}

bool tuf_release_lacks_default(const struct tuf_release *release, const struct strings *groups)
{
    AUTO_STRINGS struct strings published = {0};
    const cJSON *targets = json_get(release->targets.body, "targets");
    JSON_FOR (entry, targets) {
        AUTO_FREE char *group = tuf_ceiling_group(entry->string);
        if (group != NULL) {
            strings_add(&published, group);
        }
    }
    return tuf_falls_to_default(groups, &published) &&
           tuf_ceilings_find(&release->ceilings, TUF_DEFAULT_CEILING) == NULL;
}

static int load_default(struct tuf_release *release, const struct strings *groups,
                        const cJSON *files, struct error *error)
{
    if (groups == NULL || !tuf_release_lacks_default(release, groups)) {
        return 0;
    }
    const cJSON *entry = json_get(json_get(release->targets.body, "targets"), TUF_DEFAULT_CEILING);
    AUTO_FREE char *path = tuf_ceiling_path(
        TUF_DEFAULT_CEILING, json_string_or(json_get(entry, "hashes"), "sha256", ""));
    return json_get(files, path) != NULL ? load_ceiling(entry, files, &release->ceilings, error)
                                         : 0;
}

/*
 * Whoever stole a key could have signed an enormous version number. Taking the role from that key
 * therefore forgets the versions that it signed, and no others.
 */
static struct floors find_floors(const struct tuf_update *update, const struct tuf_metadata *root)
{
    const struct tuf_release *previous = update->previous;
    if (previous == NULL || previous->targets.version == 0) {
        return (struct floors){0};
    }
    struct floors floors = {.online = previous, .targets = &previous->targets};
    const struct tuf_metadata *old = tuf_roots_find(update->roots, previous->root_version);
    if (old == NULL) {
        return floors;
    }
    if (tuf_role_lost_key(old, root, TUF_TIMESTAMP) || tuf_role_lost_key(old, root, TUF_SNAPSHOT)) {
        floors.online = NULL;
    }
    if (tuf_role_lost_key(old, root, TUF_TARGETS)) {
        floors.targets = NULL;
    }
    return floors;
}

static int check_advance(const struct tuf_metadata *offered, const struct tuf_metadata *trusted,
                         struct error *error)
{
    const char *what = offered->role == TUF_TARGETS ? "release" : tuf_role_name(offered->role);
    if (offered->version < trusted->version) {
        return error_set(error, "rollback: %s %" PRId64 " is older than the trusted %s %" PRId64,
                         what, offered->version, what, trusted->version);
    }
    if (offered->version == trusted->version && !text_equal(offered->digest, trusted->digest)) {
        return error_set(error, "%s %" PRId64 " differs from the trusted one of that number", what,
                         offered->version);
    }
    return 0;
}

int64_t tuf_release_decided(const struct tuf_release *release)
{
    int64_t number = release->targets.version;
    int64_t decided = json_integer(tuf_metadata_extension(&release->targets), TUF_DECIDED, number);
    return decided < number ? decided : number;
}

static int check_rollback(const struct tuf_update *update, const struct tuf_metadata *root,
                          const struct tuf_release *release, struct error *error)
{
    struct floors floors = find_floors(update, root);
    if (floors.targets != NULL && check_advance(&release->targets, floors.targets, error) < 0) {
        return -1;
    }
    /* Otherwise a server could show a publisher an old release, and have it renewed to the top. */
    if (floors.targets != NULL &&
        tuf_release_decided(release) < tuf_release_decided(update->previous)) {
        return error_set(error,
                         "rollback: release %" PRId64 " renews ceilings that release %" PRId64
                         " replaced",
                         release->targets.version, tuf_release_decided(update->previous));
    }
    /* The root's own floor stands in for the one that a change of keys forgets. */
    int64_t lowest = json_integer(tuf_metadata_extension(root), "lowest_release", 0);
    lowest = update->lowest_release > lowest ? update->lowest_release : lowest;
    if (release->targets.version < lowest) {
        return error_set(error,
                         "rollback: release %" PRId64 " is older than release %" PRId64
                         ", which is known to exist",
                         release->targets.version, lowest);
    }
    if (floors.online != NULL &&
        (check_advance(&release->timestamp, &floors.online->timestamp, error) < 0 ||
         check_advance(&release->snapshot, &floors.online->snapshot, error) < 0)) {
        return -1;
    }
    return 0;
}

int tuf_release_update(const struct tuf_update *update, const cJSON *files,
                       struct tuf_release *release, struct error *error)
{
    const struct tuf_metadata *root = update->root_version == 0
                                          ? tuf_roots_newest(update->roots)
                                          : tuf_roots_find(update->roots, update->root_version);
    if (root == NULL) {
        return error_set(error, "root version %" PRId64 " is not trusted", update->root_version);
    }
    struct tuf_release next = {.root_version = root->version};
    if (load(root, TUF_TIMESTAMP, 0, NULL, files, &next.timestamp, error) < 0 ||
        load_next(root, &next.timestamp, files, &next.snapshot, error) < 0 ||
        load_next(root, &next.snapshot, files, &next.targets, error) < 0 ||
        check_rollback(update, root, &next, error) < 0 ||
        (update->now_ms != 0 && tuf_release_check_expiry(&next, root, update->now_ms, error) < 0) ||
        tuf_release_load_ceilings(&next, update->groups, files, error) < 0 ||
        load_default(&next, update->groups, files, error) < 0) {
        tuf_release_finish(&next);
        return -1;
    }
    *release = next;
    return 0;
}

int tuf_release_read(const struct tuf_metadata *root, int64_t number, const struct strings *groups,
                     const cJSON *files, struct tuf_release *release, struct error *error)
{
    struct tuf_release read = {.root_version = root->version};
    if (load(root, TUF_TARGETS, number, NULL, files, &read.targets, error) < 0 ||
        tuf_release_load_ceilings(&read, groups, files, error) < 0) {
        tuf_release_finish(&read);
        return -1;
    }
    *release = read;
    return 0;
}

int tuf_release_check_expiry(const struct tuf_release *release, const struct tuf_metadata *root,
                             int64_t now_ms, struct error *error)
{
    if (tuf_metadata_check_expiry(root, now_ms, error) < 0 ||
        tuf_metadata_check_expiry(&release->timestamp, now_ms, error) < 0 ||
        tuf_metadata_check_expiry(&release->snapshot, now_ms, error) < 0) {
        return -1;
    }
    return tuf_metadata_check_expiry(&release->targets, now_ms, error);
}

static void warn_of_expiry(const struct tuf_metadata *metadata, int64_t warn_from_ms,
                           const char *name, const char *cure, struct strings *warnings)
{
    if (metadata->text != NULL && metadata->expires_ms < warn_from_ms) {
        char time[CLOCK_TEXT_SIZE];
        clock_format(metadata->expires_ms, time);
        strings_addf(warnings, "%s %" PRId64 " is valid only until %s. %s", name, metadata->version,
                     time, cure);
    }
}

void tuf_release_warnings(const struct tuf_release *release, const struct tuf_metadata *root,
                          int64_t now_ms, struct strings *warnings)
{
    warn_of_expiry(root, now_ms + 180 * TUF_DAY_MS, "root",
                   "An administrator renews it with 'chockctl keys renew'", warnings);
    warn_of_expiry(&release->targets, now_ms + TUF_RENEW_WITHIN_MS, "release",
                   "A publisher renews it with 'chockctl renew'", warnings);
    warn_of_expiry(&release->timestamp, now_ms + 3 * TUF_DAY_MS, "timestamp",
                   "A running server renews it daily", warnings);
}

void tuf_release_export(const struct tuf_release *release, cJSON *files)
{
    const struct tuf_metadata *parts[] = {&release->targets, &release->snapshot,
                                          &release->timestamp};
    tuf_ceilings_export(&release->ceilings, files);
    for (size_t index = 0; index < ARRAY_LENGTH(parts); index++) {
        if (parts[index]->text != NULL) {
            tuf_metadata_export(parts[index], files);
        }
    }
}

void tuf_release_finish(struct tuf_release *release)
{
    tuf_metadata_finish(&release->timestamp);
    tuf_metadata_finish(&release->snapshot);
    tuf_metadata_finish(&release->targets);
    tuf_ceilings_finish(&release->ceilings);
    release->root_version = 0;
}
