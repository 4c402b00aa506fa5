#include "policyd/releases/server_keys.h"

#include "common/crypto/random.h"
#include "policyd/store/releases.h"
#include "policyd/store/settings.h"

#include <inttypes.h>
#include <string.h>

#define FIRST_LOG_SALT "log"

enum { SALT_BYTES = 32 };

static const struct signer *first_key(const struct server *server, enum tuf_role role)
{
    return role == TUF_SNAPSHOT ? server->snapshot_key : server->timestamp_key;
}

static char *salt_setting(const struct public_key *key)
{
    char id[SHA256_HEX_SIZE];
    tuf_key_id(key, id);
    return xasprintf("salt.%s", id);
}

static struct signer *copy_signer(const struct signer *signer)
{
    uint8_t seed[KEY_ED25519_SIZE];
    signer_seed(signer, seed);
    struct signer *copy = signer_from_seed(seed);
    explicit_bzero(seed, sizeof(seed));
    return copy;
}

int server_keys_current(struct server *server, enum tuf_role role, struct signer **signer,
                        struct error *error)
{
    AUTO_TUF_ROOTS struct tuf_roots roots = {0};
    if (store_pin_newest_root(server->database, &roots, error) < 0) {
        return -1;
    }
    const struct signer *first = first_key(server, role);
    struct tuf_role_keys keys;
    tuf_role_keys(tuf_roots_newest(&roots), role, &keys);
    for (size_t index = 0; index < keys.count; index++) {
        AUTO_FREE char *name = salt_setting(&keys.keys[index]);
        AUTO_FREE char *salt = NULL;
        if (store_get_setting(server->database, name, &salt, error) < 0) {
            return -1;
        }
        AUTO_SIGNER struct signer *key =
            salt != NULL ? signer_derive(first, salt) : copy_signer(first);
        if (public_key_equal(signer_public_key(key), &keys.keys[index])) {
            *signer = STEAL(key);
            return 0;
        }
    }
    error_set(error,
              "this server lacks the %s key of root %" PRId64
              ". Run 'chockctl keys rotate snapshot timestamp'",
              tuf_role_name(role), tuf_roots_newest(&roots)->version);
    error->kind = ERROR_MISSING_KEY;
    return -1;
}

int server_keys_find_log_key(struct server *server, const struct public_key *named,
                             struct signer **signer, struct error *error)
{
    AUTO_FREE char *name = salt_setting(named);
    AUTO_FREE char *salt = NULL;
    if (store_get_setting(server->database, name, &salt, error) < 0) {
        return -1;
    }
    AUTO_SIGNER struct signer *key =
        signer_derive(server->timestamp_key, salt != NULL ? salt : FIRST_LOG_SALT);
    if (!public_key_equal(signer_public_key(key), named)) {
        error_set(error, "this server lacks the log key that the latest release names. Run "
                         "'chockctl keys rotate log'");
        error->kind = ERROR_MISSING_KEY;
        return -1;
    }
    *signer = STEAL(key);
    return 0;
}

cJSON *server_keys_first_log_key(const struct server *server)
{
    AUTO_SIGNER struct signer *key = signer_derive(server->timestamp_key, FIRST_LOG_SALT);
    return tuf_key_json(signer_public_key(key));
}

int server_keys_make(struct server *server, enum tuf_role role, struct public_key *key,
                     struct error *error)
{
    AUTO_FREE char *salt = random_hex(SALT_BYTES);
    AUTO_SIGNER struct signer *signer = signer_derive(first_key(server, role), salt);
    *key = *signer_public_key(signer);
    AUTO_FREE char *name = salt_setting(key);
    return store_set_setting(server->database, name, salt, error);
}
