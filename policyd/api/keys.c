#include "policyd/api/keys.h"

#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/tuf/pins.h"
#include "policyd/http/tls_identity.h"
#include "policyd/releases/server_keys.h"
#include "policyd/store/releases.h"

#include <string.h>

static int make_key(struct request *request, struct error *error)
{
    const char *name = json_string(request->body, "role");
    enum tuf_role role = text_equal(name, "snapshot") ? TUF_SNAPSHOT : TUF_TIMESTAMP;
    struct public_key key;
    if (!text_equal(name, tuf_role_name(role)) && !text_equal(name, "log")) {
        return request_fail(request, 400, error, "\"role\" must be snapshot, timestamp or log");
    }
    if (server_keys_make(request->server, role, &key, error) < 0) {
        return -1;
    }
    json_set(request_answer(request), "key", tuf_key_json(&key));
    return request_audit(request, "key.create", name, NULL, error);
}

int handle_new_key(struct request *request, struct error *error)
{
    return request_transact(request, make_key, error);
}

int handle_keys(struct request *request, struct error *error)
{
    AUTO_JSON cJSON *rows = NULL;
    AUTO_JSON cJSON *documents = json_array();
    if (store_enrolment_documents(request->server->database, &rows, error) < 0) {
        return -1;
    }
    JSON_FOR (row, rows) {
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
    if (server_keys_current(server, TUF_TIMESTAMP, &signer, error) < 0 ||
        pins_vouch(nonce, server->identity->key_pin, server->identity->pin == NULL, signer,
                   &document, error) < 0) {
        return -1;
    }
    cJSON *answer = request_answer(request);
    json_set(answer, "identity", document);
    json_set(answer, "files", STEAL(files));
    return 0;
}
