#include "common/tlog/charter.h"

#define KEY "key"
#define RETIRED_KEYS "retired_keys"

const cJSON *charter_of(const struct tuf_metadata *metadata)
{
    return json_get(tuf_metadata_extension(metadata), CHARTER_FIELD);
}

int charter_key(const cJSON *charter, struct public_key *key, struct error *error)
{
    return tuf_key_parse(json_get(charter, KEY), key, error) < 0 ? error_wrap(error, "the log key")
                                                                 : 0;
}

static bool has_signed(const cJSON *key_object, const char *org_id, const char *note)
{
    struct public_key key;
    struct error unknown_kind = {0};
    return tuf_key_parse(key_object, &key, &unknown_kind) == 0 &&
           checkpoint_is_signed_by(note, org_id, &key);
}

enum charter_signer charter_signer_of(const struct tuf_metadata *metadata, const char *note)
{
    const cJSON *charter = charter_of(metadata);
    if (has_signed(json_get(charter, KEY), metadata->org_id, note)) {
        return CHARTER_CURRENT_KEY;
    }
    const cJSON *retired = json_get(charter, RETIRED_KEYS);
    const cJSON *key = NULL;
    JSON_EACH (key, retired) {
        if (has_signed(key, metadata->org_id, note)) {
            return CHARTER_RETIRED_KEY;
        }
    }
    return CHARTER_UNKNOWN_KEY;
}

int charter_open(const struct tuf_metadata *metadata, const char *note, struct merkle_head *head,
                 struct error *error)
{
    struct merkle_head parsed;
    if (checkpoint_parse(note, metadata->org_id, &parsed, error) < 0) {
        return -1;
    }
    if (charter_signer_of(metadata, note) != CHARTER_CURRENT_KEY) {
        return error_set(error, "the checkpoint is not signed by the log key of the release");
    }
    *head = parsed;
    return 0;
}

int64_t charter_epoch(const cJSON *charter)
{
    return json_integer(charter, "epoch", 0);
}

struct merkle_head charter_start(const cJSON *charter)
{
    const cJSON *start = json_get(charter, "start");
    struct merkle_head head = {0};
    if (merkle_hash_parse(json_string(start, "root"), &head.root)) {
        head.size = json_integer(start, "size", 0);
    }
    return head;
}

void charter_set_key(cJSON *extension, const struct public_key *key)
{
    cJSON *charter = json_get(extension, CHARTER_FIELD);
    if (cJSON_IsArray(json_get(charter, RETIRED_KEYS))) {
        json_push(json_get(charter, RETIRED_KEYS), json_copy(json_get(charter, KEY)));
    } else {
        charter = json_set(extension, CHARTER_FIELD, json_object());
        json_set(charter, RETIRED_KEYS, json_array());
    }
    json_set(charter, KEY, tuf_key_json(key));
}

void charter_restart(cJSON *extension, const struct merkle_head *start)
{
    cJSON *charter = json_get(extension, CHARTER_FIELD);
    AUTO_FREE char *root = merkle_hash_text(&start->root);
    json_set_integer(charter, "epoch", charter_epoch(charter) + 1);
    cJSON *tree = json_set(charter, "start", json_object());
    json_set_integer(tree, "size", start->size);
    json_set_string(tree, "root", root);
}
