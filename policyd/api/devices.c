#include "policyd/api/devices.h"

#include "common/base/text.h"
#include "common/bundle/move.h"
#include "policyd/http/auth.h"
#include "policyd/log/log_reader.h"
#include "policyd/log/log_writer.h"
#include "policyd/store/devices.h"

static int find_device(struct request *request, const char *id, cJSON **device, struct error *error)
{
    if (store_find_device(request->server->database, id, device, error) < 0) {
        return -1;
    }
    if (*device == NULL) {
        return request_fail(request, 404, error,
                            "device %.64s is not enrolled here. 'chockctl devices' lists them", id);
    }
    json_set_string(request_answer(request), "device", id);
    return 0;
}

static int revoke_device(struct request *request, struct error *error)
{
    const char *id = NULL;
    const char *reason = json_string(request->body, "reason");
    if (json_need_string(request->body, "device", &id, error) < 0 ||
        (reason != NULL && enrolment_check_name("the reason", reason, error) < 0)) {
        return request_refuse(request, 400);
    }
    AUTO_JSON cJSON *device = NULL;
    if (find_device(request, id, &device, error) < 0) {
        return -1;
    }
    if (!auth_is_revoked(device) &&
        (store_revoke_device(request->server->database, id, error) < 0 ||
         request_audit(request, "device.revoke", id, reason, error) < 0)) {
        return -1;
    }
    return log_writer_catch_up(request->server->database, ENTRY_REVOCATION, error);
}

int handle_revoke_device(struct request *request, struct error *error)
{
    if (request_transact(request, revoke_device, error) < 0) {
        return -1;
    }
    return log_reader_add_receipt_for_device(request, ENTRY_REVOCATION,
                                             json_string(request->body, "device"), error);
}

static int move_device(struct request *request, struct error *error)
{
    const cJSON *document = json_get(request->body, "move");
    AUTO_MOVE struct move move = {0};
    AUTO_STRINGS struct strings seen = {0};
    if (move_parse(document, &move, error) < 0 ||
        json_need_strings(request->body, "from", &seen, error) < 0) {
        return request_refuse(request, 400);
    }
    AUTO_JSON cJSON *device = NULL;
    if (find_device(request, move.device, &device, error) < 0) {
        return -1;
    }
    const char *current = json_string(device, "group_names");
    AUTO_FREE char *from = strings_join(&seen, ",");
    AUTO_FREE char *to = strings_join(&move.groups, ",");
    if (auth_is_revoked(device)) {
        return request_fail(request, 409, error, "device %s is revoked", move.device);
    }
    if (text_equal(current, to)) {
        return 0; /* A retry after a lost answer. */
    }
    if (!text_equal(current, from)) {
        return request_fail(request, 409, error, "device %s was moved meanwhile: try again",
                            move.device);
    }
    if (store_move_device(request->server->database, move.device, to, document, error) < 0) {
        return -1;
    }
    AUTO_FREE char *detail = xasprintf("from [%s] to [%s]", from, to);
    return request_audit(request, "device.move", move.device, detail, error);
}

int handle_move_device(struct request *request, struct error *error)
{
    return request_transact(request, move_device, error);
}
