#include "policyd/console/expiries.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "policyd/http/auth.h"
#include "policyd/http/tls_identity.h"
#include "policyd/store/releases.h"
#include "policyd/store/tokens.h"

/* A root takes people and their keys to renew, so it gets the most notice. */
#define ROOT_NOTICE_MS (180 * TUF_DAY_MS)
#define CERTIFICATE_NOTICE_MS (14 * TUF_DAY_MS)
#define TOKEN_NOTICE_MS (14 * TUF_DAY_MS)

static void note(cJSON *list, const char *kind, const char *name, int64_t expires_ms,
                 int64_t notice_ms)
{
    if (expires_ms < clock_now_ms() + notice_ms) {
        cJSON *item = json_push(list, json_object());
        json_set_string(item, "kind", kind);
        json_set_string(item, "name", name);
        tuf_set_time(item, "expires", expires_ms);
    }
}

static int note_metadata(struct database *database, cJSON *list, struct error *error)
{
    AUTO_TUF_ROOTS struct tuf_roots roots = {0};
    AUTO_TUF_METADATA struct tuf_metadata targets = {0};
    AUTO_JSON cJSON *latest = NULL;
    if (store_pin_newest_root(database, &roots, error) < 0 ||
        store_latest_release(database, &latest, error) < 0) {
        return -1;
    }
    note(list, "root", NULL, tuf_roots_newest(&roots)->expires_ms, ROOT_NOTICE_MS);
    if (latest == NULL) {
        return 0;
    }
    if (tuf_metadata_parse(TUF_TARGETS, json_string_or(latest, "content", ""), &targets, error) <
        0) {
        return -1;
    }
    note(list, "release", NULL, targets.expires_ms, TUF_RENEW_WITHIN_MS);
    return 0;
}

static int note_tokens(struct database *database, cJSON *list, struct error *error)
{
    int64_t now_ms = clock_now_ms();
    AUTO_JSON cJSON *tokens = NULL;
    if (store_expiring_tokens(database, now_ms, now_ms + TOKEN_NOTICE_MS, &tokens, error) < 0) {
        return -1;
    }
    for (const cJSON *token = tokens->child; token != NULL; token = token->next) {
        note(list, "token", json_string(token, "name"), json_integer(token, "expires_ms", 0),
             TOKEN_NOTICE_MS);
    }
    return 0;
}

int expiries_list(struct request *request, cJSON *list, struct error *error)
{
    struct server *server = request->server;
    if (note_metadata(server->database, list, error) < 0) {
        return -1;
    }
    note(list, "certificate", NULL, server->identity->expires_ms, CERTIFICATE_NOTICE_MS);
    bool is_admin = text_equal(json_string(request->caller, "role"), auth_role_name(ACCESS_ADMIN));
    return is_admin ? note_tokens(server->database, list, error) : 0;
}
