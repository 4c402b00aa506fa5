#include "common/tuf/repository.h"
#include "common/tuf/roots.h"

#include <string.h>

static cJSON *start_body(enum tuf_role role, int64_t version, int64_t expires_ms)
{
    cJSON *body = json_object();
    json_set_string(body, "_type", tuf_role_name(role));
    json_set_string(body, "spec_version", TUF_SPEC_VERSION);
    json_set_integer(body, "version", version);
    tuf_set_time(body, "expires", expires_ms);
    return body;
}

static cJSON *add_extension(cJSON *body, const char *org, const char *org_id)
{
    cJSON *extension = json_set(body, TUF_EXTENSION, json_object());
    json_set_string(extension, "org", org);
    json_set_string(extension, "org_id", org_id);
    return extension;
}

static cJSON *describe_file(const char *text)
{
    char digest[SHA256_HEX_SIZE];
    size_t length = strlen(text);
    sha256_hex(text, length, digest);
    cJSON *entry = json_object();
    json_set_integer(entry, "length", (int64_t)length);
    json_set_string(json_set(entry, "hashes", json_object()), "sha256", digest);
    return entry;
}

cJSON *tuf_build_root(const char *org, const char *org_id,
                      const struct public_key *const keys[TUF_ROLE_COUNT], int64_t version,
                      int64_t expires_ms)
{
    cJSON *body = start_body(TUF_ROOT, version, expires_ms);
    add_extension(body, org, org_id);
    json_set_bool(body, "consistent_snapshot", true);
    cJSON *key_objects = json_set(body, "keys", json_object());
    cJSON *roles = json_set(body, "roles", json_object());
    for (enum tuf_role role = TUF_ROOT; role < TUF_ROLE_COUNT; role++) {
        char id[SHA256_HEX_SIZE];
        tuf_key_id(keys[role], id);
        json_set(key_objects, id, tuf_key_json(keys[role]));
        cJSON *entry = json_set(roles, tuf_role_name(role), json_object());
        json_push_string(json_set(entry, "keyids", json_array()), id);
        json_set_integer(entry, "threshold", 1);
    }
    return body;
}

cJSON *tuf_build_next_root(const struct tuf_metadata *root, int64_t expires_ms)
{
    cJSON *body = memory_required(json_copy(root->body));
    json_set_integer(body, "version", root->version + 1);
    tuf_set_time(body, "expires", expires_ms);
    json_set_string(json_get(body, TUF_EXTENSION), "previous", root->digest);
    json_set(json_get(body, TUF_EXTENSION), TUF_EARLIER_ROOTS, tuf_root_lineage(root));
    return body;
}

void tuf_root_set_role(cJSON *body, enum tuf_role role, const struct tuf_role_keys *keys)
{
    cJSON *roles = json_get(body, "roles");
    cJSON *entry = json_set(roles, tuf_role_name(role), json_object());
    cJSON *ids = json_set(entry, "keyids", json_array());
    json_set_integer(entry, "threshold", keys->threshold);
    for (size_t index = 0; index < keys->count; index++) {
        char id[SHA256_HEX_SIZE];
        tuf_key_id(&keys->keys[index], id);
        json_push_string(ids, id);
        json_set(json_get(body, "keys"), id, tuf_key_json(&keys->keys[index]));
    }
    cJSON *used = json_object();
    JSON_EACH (entry, roles) {
        const cJSON *id = NULL;
        ids = json_get(entry, "keyids");
        JSON_EACH (id, ids) {
            if (cJSON_IsString(id)) {
                const cJSON *object = json_get(json_get(body, "keys"), id->valuestring);
                json_set(used, id->valuestring, json_copy(object));
            }
        }
    }
    json_set(body, "keys", used);
}

cJSON *tuf_build_targets(const struct tuf_metadata *root, const struct tuf_ceilings *ceilings,
                         const cJSON *enrolment_keys, int64_t version, int64_t expires_ms)
{
    cJSON *body = start_body(TUF_TARGETS, version, expires_ms);
    cJSON *extension = add_extension(body, root->org, root->org_id);
    json_set(extension, "enrolment_keys", json_copy(enrolment_keys));
    cJSON *targets = json_set(body, "targets", json_object());
    for (size_t index = 0; index < ceilings->count; index++) {
        json_set(targets, ceilings->items[index].name, describe_file(ceilings->items[index].text));
    }
    return body;
}

cJSON *tuf_build_stamp(const struct tuf_metadata *subject, int64_t version, int64_t expires_ms)
{
    enum tuf_role role = subject->role == TUF_TARGETS ? TUF_SNAPSHOT : TUF_TIMESTAMP;
    cJSON *body = start_body(role, version, expires_ms);
    AUTO_FREE char *name = xasprintf("%s.json", tuf_role_name(subject->role));
    cJSON *meta = json_set(body, "meta", json_object());
    cJSON *entry = json_set(meta, name, describe_file(subject->text));
    json_set_integer(entry, "version", subject->version);
    return body;
}

static int finish_file(enum tuf_role role, cJSON *document, const struct signer *signer,
                       struct tuf_metadata *metadata, struct error *error)
{
    if (signer != NULL && tuf_document_sign(document, signer, error) < 0) {
        return -1;
    }
    AUTO_BUFFER struct buffer text = {0};
    json_write(&text, document);
    buffer_append_byte(&text, '\n');
    return tuf_metadata_parse(role, text.data, metadata, error);
}

int tuf_countersign(struct tuf_metadata *metadata, const struct signer *signer, struct error *error)
{
    AUTO_JSON cJSON *document = json_copy(metadata->document);
    struct tuf_metadata signed_again;
    if (finish_file(metadata->role, document, signer, &signed_again, error) < 0) {
        return -1;
    }
    tuf_metadata_finish(metadata);
    *metadata = signed_again;
    return 0;
}

int tuf_publish(enum tuf_role role, cJSON *body, const struct signer *signer,
                struct tuf_metadata *metadata, struct error *error)
{
    AUTO_JSON cJSON *document = tuf_document_create(body);
    return finish_file(role, document, signer, metadata, error);
}
