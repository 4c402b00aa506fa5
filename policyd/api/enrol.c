#include "policyd/api/enrol.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "policyd/api/json_limits.h"
#include "policyd/http/auth.h"
#include "policyd/log/log_reader.h"
#include "policyd/log/log_writer.h"
#include "policyd/store/devices.h"
#include "policyd/store/invites.h"
#include "policyd/store/releases.h"

#include <inttypes.h>

static int add_invite(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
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
    AUTO_JSON cJSON *existing = NULL;
    if (store_find_invite(database, id, &existing, error) < 0) {
        return -1;
    }
    if (existing != NULL) {
        return 0; /* A retry after a lost answer. */
    }
    if (store_add_invite(database, &invite, digest, document, json_string(request->caller, "name"),
                         error) < 0) {
        return -1;
    }
    return request_audit(request, "invite.create", id, invite.owner, error);
}

int handle_invite(struct request *request, struct error *error)
{
    return request_transact(request, add_invite, error);
}

static int revoke_invite(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    const char *id = NULL;
    AUTO_JSON cJSON *invite = NULL;
    if (json_need_string(request->body, "id", &id, error) < 0) {
        return request_refuse(request, 400);
    }
    if (store_find_invite(database, id, &invite, error) < 0) {
        return -1;
    }
    if (invite == NULL) {
        return request_fail(request, 404, error,
                            "there is no invite %.64s. 'chockctl invites' lists them", id);
    }
    json_set_string(request_answer(request), "id", id);
    if (auth_is_revoked(invite)) {
        return 0;
    }
    if (store_revoke_invite(database, id, error) < 0) {
        return -1;
    }
    return request_audit(request, "invite.revoke", id, NULL, error);
}

int handle_revoke_invite(struct request *request, struct error *error)
{
    return request_transact(request, revoke_invite, error);
}

/* The log will vouch for the device's invite, even under a release from before the key retired. */
static int check_signer(struct request *request, const cJSON *invite, struct error *error)
{
    AUTO_TUF_METADATA struct tuf_metadata targets = {0};
    if (store_latest_targets(request->server->database, &targets, error) < 0) {
        return -1;
    }
    if (enrolment_key_is_retired(&targets, invite) && !enrolment_vouches_for(&targets, invite)) {
        return request_fail(request, 403, error,
                            "the invite is signed by a retired enrolment key: ask for a new one");
    }
    return 0;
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
    if (auth_is_revoked(stored)) {
        return request_fail(request, 403, error, "the invite was revoked: ask for a new one");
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
    if (store_find_device(database, enrolment->device, &existing, error) < 0 ||
        auth_check_not_revoked(request, existing, error) < 0) {
        return -1;
    }
    if (text_equal(json_string(existing, "invite"), invite_id)) {
        return 0; /* A retry after a lost answer. */
    }
    if (existing != NULL) {
        return request_fail(request, 409, error,
                            "this key enrolled with another invite: use a new state directory");
    }
    if (check_invite(request, enrolment, invite_id, error) < 0 ||
        check_signer(request, enrolment->invite_document, error) < 0 ||
        store_add_device(database, enrolment, request->body, error) < 0 ||
        log_writer_catch_up(database, ENTRY_ENROLMENT, error) < 0) {
        return -1;
    }
    AUTO_FREE char *actor = xasprintf("(invite %s)", invite_id);
    return request_audit_as(request, actor, "device.enrol", enrolment->device,
                            enrolment->invite.owner, error);
}

int handle_enrol(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    AUTO_ENROLMENT struct enrolment enrolment = {0};
    AUTO_FREE char *text = json_print(request->body);
    if (json_limits_check(text, error) < 0 ||
        enrolment_parse(request->body, &enrolment, error) < 0) {
        return request_refuse(request, 400);
    }
    if (database_begin(database, error) < 0 ||
        database_end(database, add_device(request, &enrolment, error), error) < 0) {
        return -1;
    }
    cJSON *answer = request_answer(request);
    json_set_string(answer, "device", enrolment.device);
    if (store_export_roots(database, json_set(answer, "files", json_object()), error) < 0) {
        return -1;
    }
    return log_reader_add_receipt_for_device(request, ENTRY_ENROLMENT, enrolment.device, error);
}
