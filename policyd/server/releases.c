#include "policyd/server/releases.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "policyd/server/catalogue.h"
#include "policyd/store/releases.h"

#include <inttypes.h>

int handle_repository(struct request *request, struct error *error)
{
    (void)error;
    struct catalogue_filter everything = {0};
    catalogue_offer(request->server->catalogue, &everything, request_answer(request));
    return 0;
}

static int load_newest_root(struct database *database, struct tuf_metadata *root,
                            struct error *error)
{
    AUTO_JSON cJSON *roots = NULL;
    if (store_list_roots(database, &roots, error) < 0) {
        return -1;
    }
    const cJSON *newest = cJSON_GetArrayItem(roots, cJSON_GetArraySize(roots) - 1);
    return tuf_metadata_parse(TUF_ROOT, json_string_or(newest, "content", ""), root, error);
}

/* Ceilings are not parsed here: a publisher may know a newer language than the server does. */
static int read_release(struct request *request, struct tuf_release *release, struct error *error)
{
    AUTO_TUF_METADATA struct tuf_metadata root = {0};
    int64_t number = 0;
    cJSON *files = NULL;
    if (load_newest_root(request->server->database, &root, error) < 0) {
        return -1;
    }
    if (json_need_integer(request->body, "release", &number, error) < 0 ||
        json_need_object(request->body, "files", &files, error) < 0 ||
        tuf_release_read(&root, number, NULL, files, release, error) < 0 ||
        tuf_metadata_check_expiry(&release->targets, clock_now_ms(), error) < 0) {
        return request_refuse(request, 400);
    }
    return 0;
}

static int add_release(struct request *request, const struct tuf_release *release, int64_t base,
                       struct error *error)
{
    struct database *database = request->server->database;
    AUTO_JSON cJSON *latest = NULL;
    if (store_latest_release(database, &latest, error) < 0) {
        return -1;
    }
    if (text_equal(json_string(latest, "content"), release->targets.text)) {
        return 0; /* A retry after a lost answer. */
    }
    int64_t current = json_integer(latest, "number", 0);
    if (current != base || release->targets.version <= current) {
        return request_fail(request, 409, error,
                            "release %" PRId64 " was published first: review it, then try again",
                            current);
    }
    AUTO_FREE char *number = xasprintf("%" PRId64, release->targets.version);
    if (store_add_release(database, release, json_string(request->caller, "name"), error) < 0 ||
        request_audit(request, "release.publish", number, NULL, error) < 0) {
        return -1;
    }
    return catalogue_stamp(request->server, error);
}

int handle_publish(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    int64_t base = 0;
    if (json_need_integer(request->body, "base", &base, error) < 0) {
        return request_refuse(request, 400);
    }
    if (read_release(request, &release, error) < 0 || database_begin(database, error) < 0 ||
        database_end(database, add_release(request, &release, base, error), error) < 0) {
        return -1;
    }
    json_set_integer(request_answer(request), "release", release.targets.version);
    return catalogue_reload(request->server, error);
}
