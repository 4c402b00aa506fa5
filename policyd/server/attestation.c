#include "policyd/server/attestation.h"

#include "common/base/text.h"
#include "common/bundle/bundle.h"
#include "policyd/store/devices.h"
#include "policyd/store/releases.h"
#include "policyd/store/seals.h"

#include <inttypes.h>
#include <string.h>

static int find_seals(struct request *request, cJSON **seals, struct error *error)
{
    struct database *database = request->server->database;
    const char *session = json_string(request->query, "session");
    const char *commit = json_string(request->query, "commit");
    const char *digest = json_string(request->query, "seal");
    if ((session == NULL) == (commit == NULL) || (commit != NULL && !bundle_is_commit(commit))) {
        return request_fail(request, 400, error,
                            "give either a session, or 7 to 64 digits of a commit's id");
    }
    if ((session != NULL ? store_seals_of_session(database, session, digest, seals, error)
                         : store_seals_of_commit(database, commit, digest, seals, error)) < 0) {
        return -1;
    }
    const cJSON *first = (*seals)->child;
    if (first == NULL) {
        return request_fail(request, 404, error, "no seal has arrived for %s %.64s",
                            session != NULL ? "session" : "commit",
                            session != NULL ? session : commit);
    }
    for (const cJSON *other = first; commit != NULL && other != NULL; other = other->next) {
        if (!text_equal(json_string(other, "commit_id"), json_string(first, "commit_id"))) {
            return request_fail(request, 409, error, "several commits start with %s", commit);
        }
    }
    return 0;
}

/* Adds the release that a seal names, with just the ceilings that were in force. */
static int add_release(struct request *request, const struct seal *seal, cJSON *entry, cJSON *files,
                       struct error *error)
{
    struct database *database = request->server->database;
    AUTO_JSON cJSON *release = NULL;
    AUTO_JSON cJSON *ceilings = NULL;
    if (store_find_release(database, seal->release, &release, error) < 0 ||
        store_list_ceilings(database, seal->release, &ceilings, error) < 0) {
        return -1;
    }
    if (release == NULL) {
        return request_fail(request, 409, error,
                            "session %s names release %" PRId64 ", which this server does not have",
                            seal->session, seal->release);
    }
    json_set_integer(entry, "root", json_integer(release, "root", 0));
    AUTO_FREE char *targets_path = tuf_metadata_path(TUF_TARGETS, seal->release);
    json_set_string(files, targets_path, json_string(release, "content"));

    AUTO_STRINGS struct strings groups = {0};
    bundle_seal_groups(seal, &groups);
    const cJSON *ceiling = NULL;
    JSON_EACH (ceiling, ceilings) {
        const char *name = json_string_or(ceiling, "name", "");
        AUTO_FREE char *group = tuf_ceiling_group(name);
        AUTO_FREE char *path = tuf_ceiling_path(name, json_string_or(ceiling, "sha256", ""));
        if (group == NULL || strings_contain(&groups, group)) {
            json_set_string(files, path, json_string(ceiling, "content"));
        }
    }
    return 0;
}

/* Fills `entry` from the seal in `*row`, and replaces that with its parent's row, or with NULL. */
static int add_seal(struct request *request, cJSON **row, cJSON *entry, cJSON *files,
                    struct error *error)
{
    const char *text = json_string_or(*row, "envelope", "");
    AUTO_SEAL struct seal seal = {0};
    cJSON *envelope = NULL;
    if (seal_peek(text, strlen(text), &seal, error) < 0 ||
        json_parse(text, strlen(text), &envelope, error) < 0) {
        return -1;
    }
    json_set(entry, "envelope", envelope);
    json_release(row);
    if (add_release(request, &seal, entry, files, error) < 0) {
        return -1;
    }
    const cJSON *parent = json_get(seal.predicate, "parent");
    return store_seal_by_head(request->server->database, seal.device,
                              json_string(parent, "session"), json_string(parent, "head"), row,
                              error);
}

static int add_moves(struct database *database, int64_t seal, cJSON *bundle, struct error *error)
{
    AUTO_JSON cJSON *rows = NULL;
    if (store_moves_before_seal(database, seal, BUNDLE_MAX_MOVES, &rows, error) < 0) {
        return -1;
    }
    cJSON *moves = json_set(bundle, "moves", json_array());
    const cJSON *row = NULL;
    JSON_EACH (row, rows) {
        const char *text = json_string_or(row, "document", "");
        cJSON *move = NULL;
        if (json_parse(text, strlen(text), &move, error) < 0) {
            return error_wrap(error, "a stored move");
        }
        json_push(moves, move);
    }
    return 0;
}

static int fill_bundle(struct request *request, const cJSON *found, cJSON *bundle,
                       struct error *error)
{
    struct database *database = request->server->database;
    const char *device_id = json_string(found, "device");
    AUTO_JSON cJSON *device = NULL;
    AUTO_JSON cJSON *chain = NULL;
    AUTO_JSON cJSON *row = NULL;
    AUTO_JSON cJSON *files = json_object();
    json_set_integer(bundle, "version", BUNDLE_VERSION);
    if (store_find_device(database, device_id, &device, error) < 0 ||
        store_device_chain(database, device_id, &chain, error) < 0 ||
        store_export_roots(database, files, error) < 0 ||
        store_seal_by_number(database, json_integer(found, "number", 0), &row, error) < 0 ||
        add_moves(database, json_integer(found, "number", 0), bundle, error) < 0 ||
        add_seal(request, &row, bundle, files, error) < 0) {
        return -1;
    }
    json_set_string(bundle, "device_key", json_string(device, "public_key"));
    json_set(bundle, "enrolment", STEAL(chain));
    cJSON *ancestors = json_set(bundle, "ancestors", json_array());
    for (int count = 0; row != NULL && count < BUNDLE_MAX_ANCESTORS; count++) {
        if (add_seal(request, &row, json_push(ancestors, json_object()), files, error) < 0) {
            return -1;
        }
    }
    json_set(bundle, "files", STEAL(files));
    return 0;
}

int handle_attestation(struct request *request, struct error *error)
{
    AUTO_JSON cJSON *seals = NULL;
    if (find_seals(request, &seals, error) < 0) {
        return -1;
    }
    cJSON *answer = request_answer(request);
    cJSON *others = json_set(answer, "others", json_array());
    for (const cJSON *row = seals->child->next; row != NULL; row = row->next) {
        cJSON *other = json_push(others, json_object());
        json_set_string(other, "session", json_string(row, "session"));
        json_set_string(other, "device", json_string(row, "device"));
        json_set_string(other, "seal", json_string(row, "sha256"));
    }
    return fill_bundle(request, seals->child, json_set(answer, "bundle", json_object()), error);
}
