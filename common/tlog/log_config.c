#include "common/tlog/log_config.h"

#define KEY "key"
#define RETIRED_KEYS "retired_keys"

const cJSON *log_config_of(const struct tuf_metadata *metadata)
{
    return json_get(tuf_metadata_extension(metadata), LOG_CONFIG_FIELD);
}

int log_config_key(const cJSON *config, struct public_key *key, struct error *error)
{
    return tuf_key_parse(json_get(config, KEY), key, error) < 0 ? error_wrap(error, "the log key")
                                                                : 0;
}

static bool has_signed(const cJSON *key_object, const char *org_id, const char *note)
{
    struct public_key key;
    struct error unknown_kind = {0};
    return tuf_key_parse(key_object, &key, &unknown_kind) == 0 &&
           checkpoint_is_signed_by(note, org_id, &key);
}

enum log_config_signer log_config_signer_of(const struct tuf_metadata *metadata, const char *note)
{
    const cJSON *config = log_config_of(metadata);
    if (has_signed(json_get(config, KEY), metadata->org_id, note)) {
        return LOG_CONFIG_CURRENT_KEY;
    }
    const cJSON *retired = json_get(config, RETIRED_KEYS);
    JSON_FOR (key, retired) {
        if (has_signed(key, metadata->org_id, note)) {
            return LOG_CONFIG_RETIRED_KEY;
        }
    }
    return LOG_CONFIG_UNKNOWN_KEY;
}

int log_config_open(const struct tuf_metadata *metadata, const char *note, struct merkle_head *head,
                    struct error *error)
{
    struct merkle_head parsed;
    if (checkpoint_parse(note, metadata->org_id, &parsed, error) < 0) {
        return -1;
    }
    if (log_config_signer_of(metadata, note) != LOG_CONFIG_CURRENT_KEY) {
        return error_set(error, "the checkpoint is not signed by the log key of the release");
    }
    *head = parsed;
    return 0;
}

int64_t log_config_epoch(const cJSON *config)
{
    return json_integer(config, "epoch", 0);
}

struct merkle_head log_config_start(const cJSON *config)
{
    const cJSON *start = json_get(config, "start");
    struct merkle_head head = {0};
    if (merkle_hash_parse(json_string(start, "root"), &head.root)) {
        head.size = json_integer(start, "size", 0);
    }
    return head;
}

void log_config_set_key(cJSON *extension, const struct public_key *key)
{
    cJSON *config = json_get(extension, LOG_CONFIG_FIELD);
    if (cJSON_IsArray(json_get(config, RETIRED_KEYS))) {
        json_push(json_get(config, RETIRED_KEYS), json_copy(json_get(config, KEY)));
    } else {
        config = json_set(extension, LOG_CONFIG_FIELD, json_object());
        json_set(config, RETIRED_KEYS, json_array());
    }
    json_set(config, KEY, tuf_key_json(key));
}

void log_config_restart(cJSON *extension, const struct merkle_head *start)
{
    cJSON *config = json_get(extension, LOG_CONFIG_FIELD);
    AUTO_FREE char *root = merkle_hash_text(&start->root);
    json_set_integer(config, "epoch", log_config_epoch(config) + 1);
    cJSON *tree = json_set(config, "start", json_object());
    json_set_integer(tree, "size", start->size);
    json_set_string(tree, "root", root);
}
