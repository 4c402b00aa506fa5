#include "policyd/console/history.h"

#include "common/tuf/compare.h"
#include "policyd/console/release.h"
#include "policyd/store/releases.h"

enum {
    PAGE = 10,         /* Each release's ceilings are parsed and compared. */
    MAX_CHANGES = 200, /* Listed in each direction. */
};

/* Only keys that held the role then, and whose signatures verify. */
static int add_signers(const cJSON *row, const struct tuf_metadata *targets, cJSON *item,
                       struct error *error)
{
    AUTO_TUF_METADATA struct tuf_metadata root = {0};
    if (tuf_metadata_parse(TUF_ROOT, json_string_or(row, "root_content", ""), &root, error) < 0) {
        return -1;
    }
    struct tuf_role_keys holders;
    tuf_role_keys(&root, TUF_TARGETS, &holders);
    json_set_integer(item, "threshold", holders.threshold);
    cJSON *signers = json_set(item, "signers", json_array());
    for (size_t index = 0; index < holders.count; index++) {
        if (tuf_document_is_signed_by(targets->document, &holders.keys[index],
                                      holders.ids[index])) {
            json_push_string(signers, holders.ids[index]);
        }
    }
    return 0;
}

static void add_changes(const struct tuf_release *before, const struct tuf_release *after,
                        cJSON *item)
{
    AUTO_JSON cJSON *report = NULL;
    struct error unreadable = {0};
    if (tuf_ceilings_compare(&before->ceilings, &after->ceilings, &report, &unreadable) < 0) {
        json_set_string(item, "unreadable", unreadable.message);
        return;
    }
    JSON_FOR (list, report) {
        cJSON *direction = json_set(item, list->string, json_object());
        json_set_integer(direction, "count", cJSON_GetArraySize(list));
        cJSON *listed = json_set(direction, "changes", json_array());
        const cJSON *change = list->child;
        for (int count = 0; change != NULL && count < MAX_CHANGES; count++) {
            json_push(listed, json_copy(change));
            change = change->next;
        }
    }
}

/* The next row, if there is one, is the release before. */
static int describe(struct database *database, const cJSON *row, cJSON *item, struct error *error)
{
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    AUTO_TUF_RELEASE struct tuf_release before = {0};
    if (release_load(database, row, &release, error) < 0 ||
        (row->next != NULL && release_load(database, row->next, &before, error) < 0)) {
        return -1;
    }
    json_set_integer(item, "release", release.targets.version);
    json_set_integer(item, "previous", before.targets.version);
    json_set_integer(item, "decided", tuf_release_decided(&release));
    json_set_string(item, "publisher", json_string(row, "publisher"));
    tuf_set_time(item, "published", json_integer(row, "published_ms", 0));
    tuf_set_time(item, "expires", release.targets.expires_ms);
    add_changes(&before, &release, item);
    return add_signers(row, &release.targets, item, error);
}

int handle_history(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    AUTO_JSON cJSON *rows = NULL;
    int64_t after = INT64_MAX;
    if (request_number(request, "after", 1, INT64_MAX, &after, error) < 0 ||
        store_releases_before(database, after, PAGE + 1, &rows, error) < 0) {
        return -1;
    }
    cJSON *answer = request_answer(request);
    cJSON *items = json_set(answer, "items", json_array());
    const cJSON *row = rows->child;
    for (int count = 0; row != NULL && count < PAGE; count++) {
        if (describe(database, row, json_push(items, json_object()), error) < 0) {
            return -1;
        }
        after = json_integer(row, "number", 0);
        row = row->next;
    }
    json_set(answer, "next", NULL);
    if (row != NULL) {
        json_set_integer(answer, "next", after);
    }
    return 0;
}
