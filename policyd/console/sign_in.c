#include "policyd/console/sign_in.h"

#include "common/base/clock.h"
#include "common/crypto/random.h"
#include "policyd/http/auth.h"
#include "policyd/http/cookie.h"
#include "policyd/store/console_logins.h"
#include "policyd/store/releases.h"

enum {
    SECRET_BYTES = 32,
    LINK_LIFETIME_MS = 5 * 60 * 1000,
    COOKIE_LIFETIME_MS = 12 * 60 * 60 * 1000,
};

static int add_link(struct request *request, struct error *error)
{
    AUTO_FREE char *secret = random_hex(SECRET_BYTES);
    int64_t expires_ms = clock_now_ms() + LINK_LIFETIME_MS;
    cJSON *answer = request_answer(request);
    json_set_string(answer, "link", secret);
    tuf_set_time(answer, "expires", expires_ms);
    return store_add_login(request->server->database, LOGIN_LINK, secret,
                           json_string(request->caller, "name"), expires_ms, error);
}

int handle_console_link(struct request *request, struct error *error)
{
    return request_transact(request, add_link, error);
}

/* Otherwise a form on another site could sign a visitor in, or out. */
static int check_header(struct request *request, struct error *error)
{
    if (request->headers[HEADER_CONSOLE] == NULL) {
        return request_fail(request, 403, error, "this route needs the header " CONSOLE_HEADER);
    }
    return 0;
}

static int identify(struct request *request, struct error *error)
{
    const char *token = json_string(request->body, "token");
    const char *link = json_string(request->body, "link");
    if ((token == NULL) == (link == NULL)) {
        return request_fail(request, 400, error, "give either \"token\" or \"link\"");
    }
    if (token != NULL) {
        return auth_check_token(request, token, ACCESS_REVIEWER, error);
    }
    json_release(&request->caller);
    if (store_token_of_login(request->server->database, LOGIN_LINK, link, &request->caller, error) <
        0) {
        return -1;
    }
    if (request->caller == NULL) {
        return request_fail(request, 401, error,
                            "the link has been used or has expired: run 'chockctl console' again");
    }
    return auth_check_role(request, ACCESS_REVIEWER, error);
}

static int forget_cookie(struct request *request, struct error *error)
{
    AUTO_FREE char *secret = cookie_read(request);
    return secret != NULL ? store_remove_login(request->server->database, secret, error) : 0;
}

/* The caller is identified again under the lock, so that a link works once across all replicas. */
static int swap_for_cookie(struct request *request, const char *secret, struct error *error)
{
    struct database *database = request->server->database;
    const char *link = json_string(request->body, "link");
    if (identify(request, error) < 0 || forget_cookie(request, error) < 0 ||
        (link != NULL && store_remove_login(database, link, error) < 0)) {
        return -1;
    }
    return store_add_login(database, LOGIN_COOKIE, secret, json_string(request->caller, "name"),
                           clock_now_ms() + COOKIE_LIFETIME_MS, error);
}

int handle_sign_in(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    AUTO_FREE char *secret = random_hex(SECRET_BYTES);
    if (check_header(request, error) < 0 || identify(request, error) < 0 ||
        database_begin(database, error) < 0 ||
        database_end(database, swap_for_cookie(request, secret, error), error) < 0) {
        return -1;
    }
    cookie_set(request, secret, COOKIE_LIFETIME_MS);
    return 0;
}

int handle_sign_out(struct request *request, struct error *error)
{
    if (check_header(request, error) < 0 || forget_cookie(request, error) < 0) {
        return -1;
    }
    cookie_set(request, "", 0);
    return 0;
}

int handle_viewer(struct request *request, struct error *error)
{
    AUTO_TUF_ROOTS struct tuf_roots roots = {0};
    if (store_pin_newest_root(request->server->database, &roots, error) < 0) {
        return -1;
    }
    cJSON *answer = request_answer(request);
    json_set_string(answer, "org", tuf_roots_newest(&roots)->org);
    json_set_string(answer, "name", json_string(request->caller, "name"));
    json_set_string(answer, "role", json_string(request->caller, "role"));
    return 0;
}
