#include "common/tuf/metadata.h"

#include "common/base/clock.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *tuf_role_name(enum tuf_role role)
{
    static const char *const names[] = {"root", "targets", "snapshot", "timestamp"};
    return names[role];
}

char *tuf_metadata_path(enum tuf_role role, int64_t version)
{
    if (role == TUF_TIMESTAMP) {
        return xstrdup("metadata/timestamp.json");
    }
    return xasprintf("metadata/%" PRId64 ".%s.json", version, tuf_role_name(role));
}

static const cJSON *role_entry(const cJSON *root_body, enum tuf_role role)
{
    return json_get(json_get(root_body, "roles"), tuf_role_name(role));
}

static bool keys_contain(const struct tuf_role_keys *keys, const struct public_key *key)
{
    for (size_t index = 0; index < keys->count; index++) {
        if (public_key_equal(&keys->keys[index], key)) {
            return true;
        }
    }
    return false;
}

void tuf_role_keys(const struct tuf_metadata *root, enum tuf_role role, struct tuf_role_keys *keys)
{
    const cJSON *ids = json_get(role_entry(root->body, role), "keyids");
    keys->count = 0;
    keys->threshold = json_integer(role_entry(root->body, role), "threshold", 0);
    JSON_FOR (id, ids) {
        const cJSON *object = json_get(json_get(root->body, "keys"), id->valuestring);
        struct public_key key;
        struct error ignored = {0};
        if (tuf_key_parse(object, &key, &ignored) == 0 && !keys_contain(keys, &key)) {
            keys->keys[keys->count] = key;
            keys->ids[keys->count++] = id->valuestring;
        }
    }
}

static int check_roles(const cJSON *body, struct error *error)
{
    if (!json_is_true(body, "consistent_snapshot")) {
        return error_set(error, "\"consistent_snapshot\" must be true");
    }
    for (enum tuf_role role = TUF_ROOT; role < TUF_ROLE_COUNT; role++) {
        AUTO_STRINGS struct strings ids = {0};
        if (json_need_strings(role_entry(body, role), "keyids", &ids, error) < 0) {
            return error_wrap(error, "the %s role", tuf_role_name(role));
        }
        int64_t threshold = json_integer(role_entry(body, role), "threshold", 0);
        if (threshold < 1 || (size_t)threshold > ids.count || ids.count > TUF_MAX_SIGNATURES) {
            return error_set(error, "the %s role needs 1 to %d keys, and a threshold they can meet",
                             tuf_role_name(role), TUF_MAX_SIGNATURES);
        }
    }
    return 0;
}

static int read_fields(struct tuf_metadata *metadata, struct error *error)
{
    const char *type = tuf_role_name(metadata->role);
    if (tuf_document_body(metadata->document, type, &metadata->body, error) < 0 ||
        tuf_document_digest(metadata->document, metadata->digest, error) < 0 ||
        json_need_integer(metadata->body, "version", &metadata->version, error) < 0 ||
        tuf_need_time(metadata->body, "expires", &metadata->expires_ms, error) < 0) {
        return -1;
    }
    if (metadata->version < 1) {
        return error_set(error, "\"version\" must be at least 1");
    }
    if (!text_starts_with(json_string_or(metadata->body, "spec_version", ""), "1.")) {
        return error_set(error, "\"spec_version\" must be 1.x");
    }
    if (metadata->role != TUF_ROOT && metadata->role != TUF_TARGETS) {
        return 0;
    }
    cJSON *extension = NULL;
    if (json_need_object(metadata->body, TUF_EXTENSION, &extension, error) < 0 ||
        json_need_string(extension, "org", &metadata->org, error) < 0 ||
        json_need_string(extension, "org_id", &metadata->org_id, error) < 0) {
        return -1;
    }
    return metadata->role == TUF_ROOT ? check_roles(metadata->body, error) : 0;
}

int tuf_metadata_parse(enum tuf_role role, const char *text, struct tuf_metadata *metadata,
                       struct error *error)
{
    size_t length = strlen(text);
    if (length > TUF_METADATA_LIMIT) {
        return error_set(error, "the %s metadata is larger than %d bytes", tuf_role_name(role),
                         TUF_METADATA_LIMIT);
    }
    struct tuf_metadata parsed = {.role = role};
    if (json_parse(text, length, &parsed.document, error) < 0 || read_fields(&parsed, error) < 0) {
        tuf_metadata_finish(&parsed);
        return error_wrap(error, "malformed %s metadata", tuf_role_name(role));
    }
    parsed.text = xstrdup(text);
    *metadata = parsed;
    return 0;
}

int64_t tuf_metadata_shortfall(const struct tuf_metadata *metadata, const struct tuf_metadata *root)
{
    struct tuf_role_keys keys;
    tuf_role_keys(root, metadata->role, &keys);
    int64_t good = 0;
    for (size_t index = 0; index < keys.count; index++) {
        good += tuf_document_is_signed_by(metadata->document, &keys.keys[index], keys.ids[index]);
    }
    return good < keys.threshold ? keys.threshold - good : 0;
}

int tuf_metadata_verify(const struct tuf_metadata *metadata, const struct tuf_metadata *root,
                        struct error *error)
{
    int64_t shortfall = tuf_metadata_shortfall(metadata, root);
    if (shortfall > 0) {
        int64_t threshold = json_integer(role_entry(root->body, metadata->role), "threshold", 0);
        const char *role = tuf_role_name(metadata->role);
        return error_set(error,
                         "%s version %" PRId64 " is not signed by the %s keys of root %" PRId64
                         " (%" PRId64 " good signatures, %" PRId64 " needed)",
                         role, metadata->version, role, root->version, threshold - shortfall,
                         threshold);
    }
    return 0;
}

int tuf_metadata_check_expiry(const struct tuf_metadata *metadata, int64_t now_ms,
                              struct error *error)
{
    if (now_ms < metadata->expires_ms) {
        return 0;
    }
    char time[CLOCK_TEXT_SIZE];
    clock_format(metadata->expires_ms, time);
    return error_set(error, "%s version %" PRId64 " expired at %s", tuf_role_name(metadata->role),
                     metadata->version, time);
}

int tuf_metadata_check_org(const struct tuf_metadata *metadata, const struct tuf_metadata *root,
                           struct error *error)
{
    if (text_equal(metadata->org, root->org) && text_equal(metadata->org_id, root->org_id)) {
        return 0;
    }
    return error_set(error, "%s version %" PRId64 " is for another organisation, %s '%s'",
                     tuf_role_name(metadata->role), metadata->version,
                     text_equal(metadata->org, root->org) ? "also called" : "called",
                     metadata->org);
}

void tuf_metadata_export(const struct tuf_metadata *metadata, cJSON *files)
{
    AUTO_FREE char *path = tuf_metadata_path(metadata->role, metadata->version);
    json_set_string(files, path, metadata->text);
}

void tuf_metadata_finish(struct tuf_metadata *metadata)
{
    free(metadata->text);
    json_release(&metadata->document);
    *metadata = (struct tuf_metadata){0};
}

bool tuf_role_has_key(const struct tuf_metadata *root, enum tuf_role role,
                      const struct public_key *key)
{
    struct tuf_role_keys keys;
    tuf_role_keys(root, role, &keys);
    return keys_contain(&keys, key);
}

bool tuf_role_lost_key(const struct tuf_metadata *older, const struct tuf_metadata *newer,
                       enum tuf_role role)
{
    struct tuf_role_keys before;
    struct tuf_role_keys after;
    tuf_role_keys(older, role, &before);
    tuf_role_keys(newer, role, &after);
    for (size_t index = 0; index < before.count; index++) {
        if (!keys_contain(&after, &before.keys[index])) {
            return true;
        }
    }
    return false;
}

const cJSON *tuf_metadata_extension(const struct tuf_metadata *metadata)
{
    return json_get(metadata->body, TUF_EXTENSION);
}
