#include "policyd/log/log_key.h"

#include "common/tlog/log_config.h"
#include "policyd/releases/server_keys.h"
#include "policyd/store/releases.h"

#include <pthread.h>
#include <stdlib.h>

/* What was found for one release, so that its metadata is parsed only once. */
struct log_key {
    pthread_mutex_t mutex;
    int64_t release;
    char *org_id;
    struct signer *signer; /* NULL if the release names no key. */
};

struct log_key *log_key_create(void)
{
    struct log_key *key = xmalloc(sizeof(*key));
    pthread_mutex_init(&key->mutex, NULL);
    return key;
}

void log_key_release(struct log_key **key)
{
    struct log_key *ending = STEAL(*key);
    if (ending != NULL) {
        pthread_mutex_destroy(&ending->mutex);
        signer_release(&ending->signer);
        free(ending->org_id);
        free(ending);
    }
}

static int load(struct server *server, struct log_key *key, struct error *error)
{
    AUTO_TUF_METADATA struct tuf_metadata targets = {0};
    AUTO_SIGNER struct signer *signer = NULL;
    struct public_key named;
    if (store_latest_targets(server->database, &targets, error) < 0) {
        return -1;
    }
    if (log_config_of(&targets) != NULL &&
        (log_config_key(log_config_of(&targets), &named, error) < 0 ||
         server_keys_find_log_key(server, &named, &signer, error) < 0)) {
        return -1;
    }
    signer_release(&key->signer);
    free(key->org_id);
    key->release = targets.version;
    key->org_id = signer != NULL ? xstrdup(targets.org_id) : NULL;
    key->signer = STEAL(signer);
    return 0;
}

int log_key_sign(struct server *server, const struct merkle_head *head, char **note,
                 struct error *error)
{
    struct log_key *key = server->log_key;
    int64_t latest = 0;
    if (store_latest_release_number(server->database, &latest, error) < 0) {
        return -1;
    }
    pthread_mutex_lock(&key->mutex);
    int result = latest != key->release ? load(server, key, error) : 0;
    if (result == 0 && key->signer != NULL) {
        result = checkpoint_sign(key->org_id, head, key->signer, note, error);
    } else if (result == 0) {
        *note = NULL;
    }
    pthread_mutex_unlock(&key->mutex);
    return result;
}
