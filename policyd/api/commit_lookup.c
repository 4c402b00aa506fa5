#include "policyd/api/commit_lookup.h"

#include "common/history/commit.h"
#include "common/history/session_id.h"
#include "common/http/api.h"
#include "policyd/store/devices.h"
#include "policyd/store/seal_lookup.h"

#include <string.h>

int handle_lookup(struct request *request, struct error *error)
{
    AUTO_STRINGS struct strings references = {0};
    if (json_need_strings(request->body, "references", &references, error) < 0) {
        return request_refuse(request, 400);
    }
    if (references.count > API_MAX_PAGE) {
        return request_fail(request, 413, error, "give at most %d references", API_MAX_PAGE);
    }
    AUTO_JSON cJSON *seals = json_array();
    for (size_t index = 0; index < references.count; index++) {
        const char *reference = references.items[index];
        AUTO_JSON cJSON *rows = NULL;
        if (!object_id_is_valid(reference) && !session_id_is_valid(reference)) {
            return request_fail(request, 400, error,
                                "a reference is the whole id of a commit, a patch or a session");
        }
        if (store_seals_of_reference(request->server->database, reference, &rows, error) < 0) {
            return -1;
        }
        JSON_FOR (row, rows) {
            cJSON *seal = json_push(seals, json_object());
            json_set_string(seal, "reference", reference);
            json_set_string(seal, "session", json_string(row, "session"));
            json_set_string(seal, "seal", json_string(row, "sha256"));
        }
    }
    json_set(request_answer(request), "seals", STEAL(seals));
    return 0;
}

int handle_signers(struct request *request, struct error *error)
{
    struct list_page page;
    AUTO_JSON cJSON *rows = NULL;
    if (request_page(request, API_MAX_PAGE, &page, error) < 0 ||
        store_list_chains(request->server->database, page.after, page.limit, &rows, error) < 0) {
        return -1;
    }
    AUTO_JSON cJSON *items = json_array();
    JSON_FOR (row, rows) {
        const char *text = json_string_or(row, "enrolment", "");
        cJSON *chain = NULL;
        json_parse(text, strlen(text), &chain, &(struct error){0}); /* A damaged one is null. */
        cJSON *item = json_push(items, json_object());
        json_set_string(item, "id", json_string(row, "id"));
        json_set(item, "enrolment", chain);
        json_set(item, "revoked", NULL);
        if (json_integer(row, "revoked_ms", 0) != 0) {
            tuf_set_time(item, "revoked", json_integer(row, "revoked_ms", 0));
        }
    }
    cJSON *answer = request_answer(request);
    json_set(answer, "items", STEAL(items));
    json_set(answer, "next",
             json_copy(json_get(cJSON_GetArrayItem(rows, (int)page.limit - 1), "number")));
    return 0;
}
