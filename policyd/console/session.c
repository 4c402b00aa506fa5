#include "policyd/console/session.h"

#include "common/base/text.h"
#include "common/bundle/bundle.h"
#include "policyd/api/attestation.h"
#include "policyd/store/releases.h"
#include "policyd/store/seals.h"

#include <string.h>

static int add_checks(struct database *database, const cJSON *bundle, cJSON *answer,
                      struct error *error)
{
    AUTO_JSON cJSON *rows = NULL;
    AUTO_TUF_ROOTS struct tuf_roots roots = {0};
    if (store_list_roots(database, &rows, error) < 0 ||
        tuf_roots_pin(&roots, json_string_or(rows->child, "content", ""), error) < 0) {
        return -1;
    }
    AUTO_ATTESTATION struct attestation attestation = {0};
    struct error failure = {0};
    cJSON *checks = json_set(answer, "checks", json_array());
    bool verified = bundle_verify_steps(bundle, &roots, &attestation, checks, &failure) == 0;
    json_set_bool(answer, "verified", verified);
    json_set_string(answer, "failure", verified ? NULL : failure.message);
    json_set_string(answer, "signed_with", verified ? key_level_phrase(attestation.level) : NULL);
    json_set_strings(answer, "warnings", &attestation.warnings);
    json_set_strings(answer, "notes", &attestation.notes);
    return 0;
}

/* The other seals that claim the session, whether or not the request picked one. */
static int add_rivals(struct database *database, const struct seal *seal, cJSON *answer,
                      struct error *error)
{
    AUTO_JSON cJSON *rows = NULL;
    if (store_seals_of_session(database, seal->session, NULL, &rows, error) < 0) {
        return -1;
    }
    cJSON *rivals = json_set(answer, "rivals", json_array());
    JSON_FOR (row, rows) {
        if (!text_equal(json_string(row, "sha256"), seal->digest)) {
            json_push_string(rivals, json_string(row, "sha256"));
        }
    }
    return 0;
}

int handle_console_session(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    AUTO_JSON cJSON *found = NULL;
    if (attestation_find(request, &found, error) < 0) {
        return -1;
    }
    const cJSON *bundle = json_get(found, "bundle");
    AUTO_FREE char *envelope = json_print(json_get(bundle, "envelope"));
    AUTO_SEAL struct seal seal = {0};
    if (seal_peek(envelope, strlen(envelope), &seal, error) < 0) {
        return -1;
    }
    const cJSON *device = json_get(json_get(json_get(bundle, "enrolment"), "device"), "signed");
    cJSON *answer = request_answer(request);
    json_set_string(answer, "seal", seal.digest);
    json_set_string(answer, "hostname", json_string(device, "hostname"));
    json_set(answer, "predicate", json_copy(seal.predicate));
    if (add_checks(database, bundle, answer, error) < 0) {
        return -1;
    }
    return add_rivals(database, &seal, answer, error);
}
