#include "policyd/server/keys.h"

#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/crypto/random.h"
#include "common/tuf/pins.h"
#include "policyd/server/identity.h"
#include "policyd/store/releases.h"
#include "policyd/store/settings.h"

#include <errno.h>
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

int keys_current(struct server *server, enum tuf_role role, struct signer **signer,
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

int keys_find_log_key(struct server *server, const struct public_key *named, struct signer **signer,
                      struct error *error)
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

cJSON *keys_first_log_key(const struct server *server)
{
    AUTO_SIGNER struct signer *key = signer_derive(server->timestamp_key, FIRST_LOG_SALT);
    return tuf_key_json(signer_public_key(key));
}

static int store_salt(struct request *request, const struct public_key *key, const char *salt,
                      struct error *error)
{
    AUTO_FREE char *name = salt_setting(key);
    if (store_set_setting(request->server->database, name, salt, error) < 0) {
        return -1;
    }
    return request_audit(request, "key.create", json_string(request->body, "role"), NULL, error);
}

int handle_new_key(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    const char *name = json_string(request->body, "role");
    enum tuf_role role = text_equal(name, "snapshot") ? TUF_SNAPSHOT : TUF_TIMESTAMP;
    if (!text_equal(name, tuf_role_name(role)) && !text_equal(name, "log")) {
        return request_fail(request, 400, error, "\"role\" must be snapshot, timestamp or log");
    }
    AUTO_FREE char *salt = random_hex(SALT_BYTES);
    AUTO_SIGNER struct signer *signer = signer_derive(first_key(request->server, role), salt);
    const struct public_key *key = signer_public_key(signer);
    if (database_begin(database, error) < 0 ||
        database_end(database, store_salt(request, key, salt, error), error) < 0) {
        return -1;
    }
    json_set(request_answer(request), "key", tuf_key_json(key));
    return 0;
}

int handle_keys(struct request *request, struct error *error)
{
    AUTO_JSON cJSON *rows = NULL;
    AUTO_JSON cJSON *documents = json_array();
    if (store_enrolment_documents(request->server->database, &rows, error) < 0) {
        return -1;
    }
    for (const cJSON *row = rows->child; row != NULL; row = row->next) {
        const char *text = json_string_or(row, "document", "");
        cJSON *document = NULL;
        if (json_parse(text, strlen(text), &document, error) < 0) {
            return -1;
        }
        json_push(documents, document);
    }
    json_set(request_answer(request), "documents", STEAL(documents));
    return 0;
}

int handle_identity(struct request *request, struct error *error)
{
    struct server *server = request->server;
    const char *nonce = json_string_or(request->query, "nonce", "");
    AUTO_JSON cJSON *files = json_object();
    AUTO_SIGNER struct signer *signer = NULL;
    cJSON *document = NULL;
    if (!hex_is_valid(nonce, PINS_NONCE_DIGITS)) {
        return request_fail(request, 400, error, "\"nonce\" must be %d hexadecimal digits",
                            PINS_NONCE_DIGITS);
    }
    if (store_export_roots(server->database, files, error) < 0) {
        return -1;
    }
    if (files->child == NULL) {
        return request_fail(request, 409, error, "the server is not claimed");
    }
    if (keys_current(server, TUF_TIMESTAMP, &signer, error) < 0 ||
        pins_vouch(nonce, server->identity->key_pin, server->identity->pin == NULL, signer,
                   &document, error) < 0) {
        return -1;
    }
    cJSON *answer = request_answer(request);
    json_set(answer, "identity", document);
    json_set(answer, "files", STEAL(files));
    return 0;
}
