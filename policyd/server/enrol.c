#include "policyd/server/enrol.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "policyd/store/devices.h"
#include "policyd/store/releases.h"

#include <inttypes.h>

int handle_invite(struct request *request, struct error *error)
{
    const cJSON *document = json_get(request->body, "invite");
    AUTO_INVITE struct invite invite = {0};
    char digest[SHA256_HEX_SIZE];
    if (invite_parse(document, &invite, error) < 0 ||
        tuf_document_digest(document, digest, error) < 0) {
        return request_refuse(request, 400);
    }
    char id[ENROLMENT_ID_SIZE];
    enrolment_id(&invite.key, id);
    json_set_string(request_answer(request), "id", id);
    return store_add_invite(request->server->database, id, digest, document,
                            json_string(request->caller, "name"), error);
}

static int check_invite(struct request *request, const struct enrolment *enrolment,
                        const char *invite_id, struct error *error)
{
    AUTO_JSON cJSON *stored = NULL;
    char digest[SHA256_HEX_SIZE];
    if (store_find_invite(request->server->database, invite_id, &stored, error) < 0 ||
        tuf_document_digest(enrolment->invite_document, digest, error) < 0) {
        return -1;
    }
    if (!text_equal(json_string(stored, "sha256"), digest)) {
        return request_fail(request, 403, error, "this invite was not issued here");
    }
    if (clock_now_ms() > enrolment->invite.expires_ms) {
        return request_fail(request, 403, error, "the invite has expired: ask for a new one");
    }
    if (json_integer(stored, "used", 0) >= enrolment->invite.uses) {
        return request_fail(request, 403, error,
                            "the invite is used up (it allowed %" PRId64 "): ask for a new one",
                            enrolment->invite.uses);
    }
    return 0;
}

static int add_device(struct request *request, const struct enrolment *enrolment,
                      struct error *error)
{
    struct database *database = request->server->database;
    char invite_id[ENROLMENT_ID_SIZE];
    enrolment_id(&enrolment->invite.key, invite_id);
    AUTO_JSON cJSON *existing = NULL;
    if (store_find_device(database, enrolment->device, &existing, error) < 0) {
        return -1;
    }
    if (text_equal(json_string(existing, "invite"), invite_id)) {
        return 0; /* A retry after a lost answer. */
    }
    if (existing != NULL) {
        return request_fail(request, 409, error,
                            "this key enrolled with another invite: use a new state directory");
    }
    if (check_invite(request, enrolment, invite_id, error) < 0) {
        return -1;
    }
    return store_add_device(database, enrolment, request->body, error);
}

int handle_enrol(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    AUTO_ENROLMENT struct enrolment enrolment = {0};
    if (enrolment_parse(request->body, &enrolment, error) < 0) {
        return request_refuse(request, 400);
    }
    if (database_begin(database, error) < 0 ||
        database_end(database, add_device(request, &enrolment, error), error) < 0) {
        return -1;
    }
    output_note("enrolled device %s", enrolment.device);
    cJSON *answer = request_answer(request);
    json_set_string(answer, "device", enrolment.device);
    return store_export_roots(database, json_set(answer, "files", json_object()), error);
}
