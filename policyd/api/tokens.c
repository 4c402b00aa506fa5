#include "policyd/api/tokens.h"

#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/tuf/enrolment.h"
#include "policyd/http/auth.h"
#include "policyd/store/tokens.h"

struct token {
    const char *name;
    const char *role;
    const char *sha256;
    int64_t expires_ms;
};

static bool is_role(const char *name)
{
    for (enum access role = ACCESS_REVIEWER; role <= ACCESS_ADMIN; role++) {
        if (text_equal(name, auth_role_name(role))) {
            return true;
        }
    }
    return false;
}

static int read_token(const cJSON *body, struct token *token, struct error *error)
{
    if (json_need_string(body, "name", &token->name, error) < 0 ||
        json_need_string(body, "role", &token->role, error) < 0 ||
        json_need_string(body, "sha256", &token->sha256, error) < 0 ||
        enrolment_check_name("a token's name", token->name, error) < 0) {
        return -1;
    }
    if (!is_role(token->role)) {
        return error_set(error, "a role is reviewer, publisher or admin, not '%.64s'", token->role);
    }
    if (!hex_is_valid(token->sha256, SHA256_HEX_SIZE - 1)) {
        return error_set(error, "\"sha256\" must be a SHA-256 digest");
    }
    const cJSON *expires = json_get(body, "expires");
    if (expires == NULL || cJSON_IsNull(expires)) {
        return 0;
    }
    if (tuf_need_time(body, "expires", &token->expires_ms, error) < 0) {
        return -1;
    }
    return token->expires_ms > clock_now_ms() ? 0 : error_set(error, "\"expires\" has passed");
}

static int create_token(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    struct token token = {0};
    if (read_token(request->body, &token, error) < 0) {
        return request_refuse(request, 400);
    }
    AUTO_JSON cJSON *namesake = NULL;
    AUTO_JSON cJSON *twin = NULL;
    if (store_token_by_name(database, token.name, &namesake, error) < 0 ||
        store_find_token(database, token.sha256, &twin, error) < 0) {
        return -1;
    }
    json_set_string(request_answer(request), "name", token.name);
    if (text_equal(json_string(twin, "name"), token.name) &&
        text_equal(json_string(twin, "role"), token.role)) {
        return 0; /* A retry after a lost answer. */
    }
    if (namesake != NULL || twin != NULL) {
        return request_fail(request, 409, error, "a token has already had this %s: choose another",
                            namesake != NULL ? "name" : "secret");
    }
    if (store_add_token(database, token.sha256, token.name, token.role, token.expires_ms, error) <
        0) {
        return -1;
    }
    return request_audit(request, "token.create", token.name, token.role, error);
}

int handle_create_token(struct request *request, struct error *error)
{
    return request_transact(request, create_token, error);
}

static int revoke_token(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    const char *admin = auth_role_name(ACCESS_ADMIN);
    const char *name = NULL;
    if (json_need_string(request->body, "name", &name, error) < 0) {
        return request_refuse(request, 400);
    }
    AUTO_JSON cJSON *token = NULL;
    bool admin_remains = false;
    if (store_token_by_name(database, name, &token, error) < 0 ||
        store_has_lasting_token(database, admin, name, &admin_remains, error) < 0) {
        return -1;
    }
    if (token == NULL) {
        return request_fail(request, 404, error,
                            "no token is named '%.255s'. 'chockctl tokens' lists them", name);
    }
    json_set_string(request_answer(request), "name", name);
    if (auth_is_revoked(token)) {
        return 0;
    }
    if (!admin_remains) {
        return request_fail(request, 409, error,
                            "that would leave no admin token without an expiry: make one first");
    }
    if (store_revoke_token(database, name, error) < 0) {
        return -1;
    }
    return request_audit(request, "token.revoke", name, NULL, error);
}

int handle_revoke_token(struct request *request, struct error *error)
{
    return request_transact(request, revoke_token, error);
}
