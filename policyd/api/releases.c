#include "policyd/api/releases.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "policyd/http/auth.h"
#include "policyd/http/tls_identity.h"
#include "policyd/log/log_reader.h"
#include "policyd/log/log_writer.h"
#include "policyd/releases/repository_cache.h"
#include "policyd/store/releases.h"

#include <inttypes.h>

enum { MAX_RELEASES = 100 }; /* In a page, for which each one's metadata is parsed. */

int handle_repository(struct request *request, struct error *error)
{
    (void)error;
    struct repository_cache_filter everything = {0};
    cJSON *answer = request_answer(request);
    repository_cache_offer(request->server->cache, &everything, answer);
    tuf_set_time(answer, "tls_expires", request->server->identity->expires_ms);
    return 0;
}

static int describe_release(struct database *database, const cJSON *row, cJSON *item,
                            struct error *error)
{
    AUTO_TUF_METADATA struct tuf_metadata targets = {0};
    AUTO_STRINGS struct strings changed = {0};
    if (tuf_metadata_parse(TUF_TARGETS, json_string_or(row, "content", ""), &targets, error) < 0 ||
        store_changed_ceilings(database, targets.version, &changed, error) < 0) {
        return -1;
    }
    json_set_integer(item, "release", targets.version);
    json_set_integer(item, "root", json_integer(row, "root", 0));
    tuf_set_time(item, "published", json_integer(row, "published_ms", 0));
    json_set_string(item, "publisher", json_string(row, "publisher"));
    tuf_set_time(item, "expires", targets.expires_ms);
    json_set_strings(item, "changed", &changed);
    return 0;
}

int handle_releases(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    AUTO_JSON cJSON *rows = NULL;
    AUTO_JSON cJSON *items = json_array();
    struct list_page page;
    if (request_page(request, MAX_RELEASES, &page, error) < 0 ||
        store_list_releases(database, page.after, page.limit, &rows, error) < 0) {
        return -1;
    }
    JSON_FOR (row, rows) {
        if (describe_release(database, row, json_push(items, json_object()), error) < 0) {
            return -1;
        }
        page.after = json_integer(row, "number", 0);
    }
    cJSON *answer = request_answer(request);
    json_set(answer, "items", STEAL(items));
    json_set(answer, "next", NULL);
    if (cJSON_GetArraySize(rows) == page.limit) {
        json_set_integer(answer, "next", page.after);
    }
    return 0;
}

int handle_release(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    AUTO_JSON cJSON *release = NULL;
    AUTO_JSON cJSON *ceilings = NULL;
    AUTO_JSON cJSON *files = json_object();
    int64_t number = 0;
    if (request_number(request, "number", 1, INT64_MAX, &number, error) < 0 ||
        store_find_release(database, number, &release, error) < 0 ||
        store_list_ceilings(database, number, &ceilings, error) < 0 ||
        store_export_roots(database, files, error) < 0) {
        return -1;
    }
    if (release == NULL) {
        return request_fail(request, 404, error,
                            "there is no release %" PRId64 ". 'chockctl releases' lists them",
                            number);
    }
    AUTO_FREE char *targets_path = tuf_metadata_path(TUF_TARGETS, number);
    json_set_string(files, targets_path, json_string(release, "content"));
    JSON_FOR (ceiling, ceilings) {
        AUTO_FREE char *path = tuf_ceiling_path(json_string_or(ceiling, "name", ""),
                                                json_string_or(ceiling, "sha256", ""));
        json_set_string(files, path, json_string(ceiling, "content"));
    }
    cJSON *answer = request_answer(request);
    json_set_integer(answer, "root", json_integer(release, "root", 0));
    json_set(answer, "files", STEAL(files));
    return 0;
}

/* Leaves the stored root and its successors in `roots`. */
static int add_roots(struct request *request, const cJSON *files, struct tuf_roots *roots,
                     struct error *error)
{
    struct database *database = request->server->database;
    if (store_pin_newest_root(database, roots, error) < 0) {
        return -1;
    }
    AUTO_FREE char *path = tuf_metadata_path(TUF_ROOT, roots->items[0].version);
    if (json_get(files, path) != NULL &&
        !text_equal(json_string(files, path), roots->items[0].text)) {
        AUTO_TUF_ROOTS struct tuf_roots sent = {0};
        if (tuf_roots_pin_digest(&sent, files, roots->items[0].digest, error) < 0) {
            return request_fail(request, 409, error,
                                "another root was published first: review it, then try again");
        }
    }
    if (tuf_roots_follow(roots, files, error) < 0) {
        return request_refuse(request, 400);
    }
    if (roots->count > 1 &&
        !text_equal(json_string(request->caller, "role"), auth_role_name(ACCESS_ADMIN))) {
        return request_fail(request, 403, error, "a new root needs a token with the role admin");
    }
    for (size_t index = 1; index < roots->count; index++) {
        AUTO_FREE char *version = xasprintf("%" PRId64, roots->items[index].version);
        if (store_add_root(database, &roots->items[index], error) < 0 ||
            request_audit(request, "root.publish", version, NULL, error) < 0) {
            return -1;
        }
    }
    return 0;
}

/* A root that comes alone must leave devices a release that they accept. */
static int check_still_valid(struct request *request, const struct tuf_metadata *root,
                             const cJSON *latest, struct error *error)
{
    AUTO_TUF_METADATA struct tuf_metadata targets = {0};
    if (latest != NULL && (tuf_metadata_parse(TUF_TARGETS, json_string_or(latest, "content", ""),
                                              &targets, error) < 0 ||
                           tuf_metadata_verify(&targets, root, error) < 0)) {
        return request_refuse(request, 409);
    }
    return 0;
}

/* Ceilings are not parsed here: a publisher may know a newer language than the server does. */
static int add_release(struct request *request, const struct tuf_metadata *root, int64_t number,
                       int64_t base, struct error *error)
{
    struct database *database = request->server->database;
    AUTO_JSON cJSON *latest = NULL;
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    if (store_latest_release(database, &latest, error) < 0) {
        return -1;
    }
    if (number == 0) {
        return check_still_valid(request, root, latest, error);
    }
    if (tuf_release_read(root, number, NULL, json_get(request->body, "files"), &release, error) <
            0 ||
        tuf_metadata_check_expiry(&release.targets, clock_now_ms(), error) < 0) {
        return request_refuse(request, 400);
    }
    if (text_equal(json_string(latest, "content"), release.targets.text)) {
        return 0; /* A retry after a lost answer. */
    }
    int64_t current = json_integer(latest, "number", 0);
    if (current != base || number <= current) {
        return request_fail(request, 409, error,
                            "release %" PRId64 " was published first: review it, then try again",
                            current);
    }
    AUTO_FREE char *subject = xasprintf("%" PRId64, number);
    if (store_add_release(database, &release, json_string(request->caller, "name"), error) < 0) {
        return -1;
    }
    return request_audit(request, "release.publish", subject, NULL, error);
}

static int publish(struct request *request, int64_t number, int64_t base, struct error *error)
{
    AUTO_TUF_ROOTS struct tuf_roots roots = {0};
    if (add_roots(request, json_get(request->body, "files"), &roots, error) < 0 ||
        add_release(request, tuf_roots_newest(&roots), number, base, error) < 0 ||
        log_writer_catch_up(request->server->database, ENTRY_RELEASE, error) < 0) {
        return -1;
    }
    if (repository_cache_stamp(request->server, error) < 0) {
        return error->kind == ERROR_MISSING_KEY ? request_refuse(request, 409) : -1;
    }
    return 0;
}

int handle_publish(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    int64_t base = 0;
    int64_t number = 0;
    cJSON *files = NULL;
    if (json_need_integer(request->body, "base", &base, error) < 0 ||
        json_need_integer(request->body, "release", &number, error) < 0 ||
        json_need_object(request->body, "files", &files, error) < 0) {
        return request_refuse(request, 400);
    }
    if (database_begin(database, error) < 0 ||
        database_end(database, publish(request, number, base, error), error) < 0) {
        return -1;
    }
    json_set_integer(request_answer(request), "release", number);
    if (repository_cache_reload(request->server, error) < 0) {
        return -1;
    }
    return log_reader_add_receipt(request, ENTRY_RELEASE, number, error);
}
