#include "agentd/host/fleet/device_key.h"

#include "agentd/host/fleet/card_process.h"
#include "agentd/state/host_place.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/card/token.h"

#define CARD_FILE "device-card.json"

enum { CARD_VERSION = 1, CARD_LIMIT = 16 << 10 };

int device_key_prepare(const char *directory, const char *card, struct signer **signer,
                       struct error *error)
{
    AUTO_FREE char *key_path = path_join(directory, HOST_KEY);
    AUTO_FREE char *card_path = path_join(directory, CARD_FILE);
    if (card == NULL) {
        return tree_remove(card_path, error) < 0 ? -1
                                                 : signer_load_or_create(key_path, signer, error);
    }
    AUTO_JSON cJSON *stored = json_object();
    AUTO_SIGNER struct signer *opened = NULL;
    json_set_integer(stored, "version", CARD_VERSION);
    json_set_string(stored, "uri", card);
    if (token_open(card, NULL, &opened, error) < 0 ||
        json_write_file(card_path, stored, 0600, error) < 0) {
        return -1;
    }
    *signer = STEAL(opened);
    return 0;
}

int device_key_load(const char *directory, struct signer **signer, struct error *error)
{
    AUTO_FREE char *key_path = path_join(directory, HOST_KEY);
    AUTO_FREE char *card_path = path_join(directory, CARD_FILE);
    AUTO_JSON cJSON *stored = NULL;
    const char *uri = NULL;
    if (!file_exists(card_path)) {
        return signer_load(key_path, signer, error);
    }
    if (json_read_file(card_path, CARD_LIMIT, &stored, error) < 0 ||
        json_need_version(stored, CARD_VERSION, error) < 0 ||
        json_need_string(stored, "uri", &uri, error) < 0 ||
        card_process_open(uri, signer, error) < 0) {
        return error_wrap(error, "the device's key is on a card");
    }
    return 0;
}
