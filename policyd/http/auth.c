#include "policyd/http/auth.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/http/signature.h"
#include "policyd/http/cookie.h"
#include "policyd/store/console_logins.h"
#include "policyd/store/devices.h"
#include "policyd/store/tokens.h"

#include <string.h>
#include <strings.h>

#define BEARER "Bearer "

const char *auth_role_name(enum access role)
{
    static const char *const names[] = {
        [ACCESS_PUBLIC] = "anyone",     [ACCESS_DEVICE] = "device",
        [ACCESS_REVIEWER] = "reviewer", [ACCESS_PUBLISHER] = "publisher",
        [ACCESS_ADMIN] = "admin",
    };
    return names[role];
}

bool auth_is_revoked(const cJSON *row)
{
    return json_integer(row, "revoked_ms", 0) != 0;
}

int auth_check_not_revoked(struct request *request, const cJSON *device, struct error *error)
{
    if (!auth_is_revoked(device)) {
        return 0;
    }
    error_set(error, "device %s has been revoked", json_string_or(device, "id", ""));
    error->kind = ERROR_REVOKED;
    return request_refuse(request, 403);
}

int auth_check_role(struct request *request, enum access needed, struct error *error)
{
    if (auth_is_revoked(request->caller)) {
        return request_fail(request, 401, error, "the token has been revoked");
    }
    if (json_integer(request->caller, "expires_ms", INT64_MAX) <= clock_now_ms()) {
        return request_fail(request, 401, error, "the token has expired");
    }
    for (enum access role = needed; role <= ACCESS_ADMIN; role++) {
        if (text_equal(json_string(request->caller, "role"), auth_role_name(role))) {
            return 0;
        }
    }
    return request_fail(request, 403, error, "this route needs a token with the role %s",
                        auth_role_name(needed));
}

int auth_check_token(struct request *request, const char *token, enum access needed,
                     struct error *error)
{
    char digest[SHA256_HEX_SIZE];
    sha256_hex(token, strlen(token), digest);
    json_release(&request->caller);
    if (store_find_token(request->server->database, digest, &request->caller, error) < 0) {
        return -1;
    }
    if (request->caller == NULL) {
        return request_fail(request, 401, error, "the token is not one of this server's");
    }
    return auth_check_role(request, needed, error);
}

/* A cookie only reads, whatever its token's role, so a browser can be made to change nothing. */
static int check_cookie(struct request *request, const char *secret, enum access needed,
                        struct error *error)
{
    if (store_token_of_login(request->server->database, LOGIN_COOKIE, secret, &request->caller,
                             error) < 0) {
        return -1;
    }
    if (request->caller == NULL) {
        return request_fail(request, 401, error, "the sign-in has ended");
    }
    if (auth_check_role(request, needed, error) < 0) {
        return -1;
    }
    if (!text_equal(request->method, "GET")) {
        return request_fail(request, 403, error, "the console only reads: use chockctl for this");
    }
    return 0;
}

static int check_person(struct request *request, enum access needed, struct error *error)
{
    const char *header = request->headers[HEADER_AUTHORIZATION];
    if (header != NULL && strncasecmp(header, BEARER, strlen(BEARER)) == 0) {
        return auth_check_token(request, header + strlen(BEARER), needed, error);
    }
    AUTO_FREE char *secret = cookie_read(request);
    if (secret != NULL) {
        return check_cookie(request, secret, needed, error);
    }
    return request_fail(request, 401, error,
                        "this route needs the header 'Authorization: " BEARER "TOKEN'");
}

static int check_device(struct request *request, struct error *error)
{
    const char *const *headers = request->headers;
    AUTO_HTTP_SIGNATURE struct http_signature signature = {0};
    if (http_signature_parse(headers[HEADER_SIGNATURE_INPUT], headers[HEADER_SIGNATURE], &signature,
                             error) < 0) {
        return request_refuse(request, 401);
    }
    if (headers[HEADER_HOST] == NULL || headers[HEADER_CONTENT_DIGEST] == NULL) {
        return request_fail(request, 401, error, "a signed request needs Host and Content-Digest");
    }
    if (store_find_device(request->server->database, signature.key_id, &request->caller, error) <
        0) {
        return -1;
    }
    if (request->caller == NULL) {
        return request_fail(request, 401, error, "device %s is not enrolled here",
                            signature.key_id);
    }
    struct public_key key;
    if (public_key_from_pem(json_string_or(request->caller, "public_key", ""), &key, error) < 0) {
        return -1;
    }
    struct http_signed_parts parts = {
        .method = request->method,
        .authority = headers[HEADER_HOST],
        .target = request->target,
        .content_digest = headers[HEADER_CONTENT_DIGEST],
    };
    if (http_signature_verify(&signature, &parts, &key, clock_now_ms(), error) < 0) {
        return request_refuse(request, 401);
    }
    return auth_check_not_revoked(request, request->caller, error);
}

int auth_check(struct request *request, enum access access, struct error *error)
{
    if (access == ACCESS_PUBLIC) {
        return 0;
    }
    json_release(&request->caller);
    return access == ACCESS_DEVICE ? check_device(request, error)
                                   : check_person(request, access, error);
}

int auth_check_content(struct request *request, enum access access, struct error *error)
{
    if (access != ACCESS_DEVICE) {
        return 0;
    }
    AUTO_FREE char *digest =
        http_content_digest(buffer_text(&request->content), request->content.length);
    if (!text_equal(digest, request->headers[HEADER_CONTENT_DIGEST])) {
        return request_fail(request, 401, error, "Content-Digest is not the sha-256 of the body");
    }
    return 0;
}
