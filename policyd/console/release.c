#include "policyd/console/release.h"

#include "common/base/text.h"
#include "policyd/store/releases.h"

#include <inttypes.h>

static void add_ceilings(const cJSON *rows, bool of_groups, struct tuf_ceilings *ceilings)
{
    JSON_FOR (row, rows) {
        const char *name = json_string_or(row, "name", "");
        if (text_equal(name, TUF_ORG_CEILING) != of_groups) {
            tuf_ceilings_add(ceilings, name, json_string_or(row, "content", ""));
        }
    }
}

int release_load(struct database *database, const cJSON *row, struct tuf_release *release,
                 struct error *error)
{
    AUTO_JSON cJSON *rows = NULL;
    if (tuf_metadata_parse(TUF_TARGETS, json_string_or(row, "content", ""), &release->targets,
                           error) < 0 ||
        store_list_ceilings(database, release->targets.version, &rows, error) < 0) {
        return -1;
    }
    release->root_version = json_integer(row, "root", 0);
    add_ceilings(rows, false, &release->ceilings);
    if (release->ceilings.count == 0) {
        return error_set(error, "stored release %" PRId64 " has no " TUF_ORG_CEILING,
                         release->targets.version);
    }
    add_ceilings(rows, true, &release->ceilings);
    return 0;
}

int release_load_requested(struct request *request, struct tuf_release *release,
                           struct error *error)
{
    struct database *database = request->server->database;
    AUTO_JSON cJSON *row = NULL;
    int64_t number = 0;
    if (request_number(request, "release", 1, INT64_MAX, &number, error) < 0 ||
        (number != 0 ? store_find_release(database, number, &row, error)
                     : store_latest_release(database, &row, error)) < 0) {
        return -1;
    }
    if (row == NULL && number != 0) {
        return request_fail(request, 404, error, "there is no release %" PRId64, number);
    }
    if (row == NULL) {
        return request_fail(request, 404, error, "nothing has been published");
    }
    return release_load(database, row, release, error);
}
