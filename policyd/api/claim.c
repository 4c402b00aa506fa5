#include "policyd/api/claim.h"

#include "common/base/encoding.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/crypto/random.h"
#include "common/tuf/setup_code.h"
#include "policyd/http/auth.h"
#include "policyd/http/diagnostics.h"
#include "policyd/releases/repository_cache.h"
#include "policyd/store/releases.h"
#include "policyd/store/settings.h"
#include "policyd/store/tokens.h"

#include <string.h>
#include <unistd.h>

#define CLAIM_FILE "claim"
#define CLAIM_SETTING "claim_sha256"

enum { SECRET_BYTES = 32 };

/* The secret of an earlier start stays good, since someone may already have copied it. */
static char *choose_secret(const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_JSON cJSON *claim = NULL;
    struct error ignored = {0};
    if (file_read(path, SETUP_CODE_LIMIT, &text, &ignored) == 0 &&
        setup_code_parse(SETUP_CODE_CLAIM, &text, &claim, &ignored) == 0 &&
        hex_is_valid(json_string_or(claim, "secret", ""), 2 * SECRET_BYTES)) {
        return xstrdup(json_string(claim, "secret"));
    }
    return random_hex(SECRET_BYTES);
}

int claim_offer(struct server *server, const struct api_address *address, struct error *error)
{
    AUTO_FREE char *path = path_join(server->directory, CLAIM_FILE);
    AUTO_JSON cJSON *roots = NULL;
    if (store_list_roots(server->database, &roots, error) < 0) {
        return -1;
    }
    if (roots->child != NULL) {
        return tree_remove(path, error);
    }
    AUTO_FREE char *secret = choose_secret(path);
    AUTO_JSON cJSON *claim = json_object();
    api_address_write(address, claim);
    json_set_string(claim, "secret", secret);
    json_set(claim, "snapshot_key", tuf_key_json(signer_public_key(server->snapshot_key)));
    json_set(claim, "timestamp_key", tuf_key_json(signer_public_key(server->timestamp_key)));
    AUTO_BUFFER struct buffer line = {0};
    setup_code_write(SETUP_CODE_CLAIM, claim, &line);
    buffer_append_byte(&line, '\n');
    char digest[SHA256_HEX_SIZE];
    sha256_hex(secret, strlen(secret), digest);
    if (store_set_setting(server->database, CLAIM_SETTING, digest, error) < 0 ||
        file_replace(path, line.data, line.length, 0600, error) < 0) {
        return -1;
    }
    diagnostic(LEVEL_INFO, "unclaimed", NULL,
               "to claim this server, run: chockctl init --org NAME < %s", path);
    return 0;
}

static int check_secret(struct request *request, struct error *error)
{
    const char *secret = NULL;
    AUTO_FREE char *expected = NULL;
    if (json_need_string(request->body, "secret", &secret, error) < 0) {
        return request_refuse(request, 400);
    }
    if (store_get_setting(request->server->database, CLAIM_SETTING, &expected, error) < 0) {
        return -1;
    }
    char digest[SHA256_HEX_SIZE];
    sha256_hex(secret, strlen(secret), digest);
    if (!text_equal(digest, expected)) {
        return request_fail(request, 403, error, "this is not the server's claim");
    }
    return 0;
}

static int read_root(struct request *request, struct tuf_roots *roots, struct error *error)
{
    const struct server *server = request->server;
    const char *text = NULL;
    if (json_need_string(request->body, "root", &text, error) < 0 ||
        tuf_roots_pin(roots, text, error) < 0) {
        return request_refuse(request, 400);
    }
    const struct tuf_metadata *root = tuf_roots_newest(roots);
    if (root->version != 1 ||
        !tuf_role_has_key(root, TUF_SNAPSHOT, signer_public_key(server->snapshot_key)) ||
        !tuf_role_has_key(root, TUF_TIMESTAMP, signer_public_key(server->timestamp_key))) {
        return request_fail(request, 400, error,
                            "the root must be version 1, and name the server's two keys");
    }
    return 0;
}

/* The same token again is a retry after a lost answer, and gets the root that was stored. */
static int take_claim(struct request *request, const struct tuf_metadata *root,
                      const char *token_digest, struct error *error)
{
    struct database *database = request->server->database;
    AUTO_JSON cJSON *roots = NULL;
    AUTO_JSON cJSON *token = NULL;
    if (store_list_roots(database, &roots, error) < 0 ||
        store_find_token(database, token_digest, &token, error) < 0) {
        return -1;
    }
    if (roots->child != NULL && token == NULL) {
        return request_fail(request, 409, error, "this server has already been claimed");
    }
    const char *admin = auth_role_name(ACCESS_ADMIN);
    if (roots->child == NULL &&
        (store_add_root(database, root, error) < 0 ||
         store_add_token(database, token_digest, admin, admin, 0, error) < 0 ||
         request_audit_as(request, admin, "server.claim", root->org, NULL, error) < 0)) {
        return -1;
    }
    json_set_string(request_answer(request), "root",
                    json_string_or(roots->child, "content", root->text));
    return 0;
}

int handle_claim(struct request *request, struct error *error)
{
    struct server *server = request->server;
    AUTO_TUF_ROOTS struct tuf_roots roots = {0};
    if (check_secret(request, error) < 0 || read_root(request, &roots, error) < 0) {
        return -1;
    }
    const char *token_digest = json_string_or(request->body, "token_sha256", "");
    if (!hex_is_valid(token_digest, SHA256_HEX_SIZE - 1)) {
        return request_fail(request, 400, error, "\"token_sha256\" must be a SHA-256 digest");
    }
    const struct tuf_metadata *root = tuf_roots_newest(&roots);
    if (database_begin(server->database, error) < 0 ||
        database_end(server->database, take_claim(request, root, token_digest, error), error) < 0) {
        return -1;
    }
    AUTO_FREE char *path = path_join(server->directory, CLAIM_FILE);
    unlink(path); /* It is spent either way, and the next start tries again. */
    return repository_cache_reload(server, error);
}
