#include "common/bundle/move.h"

#include "common/base/text.h"
#include "common/tuf/ceilings.h"

#define MOVE_TYPE "chock.move"

enum { MOVE_VERSION = 1 };

static int check_groups(const struct strings *groups, struct error *error)
{
    if (groups->count > INVITE_MAX_GROUPS) {
        return error_set(error, "a device is in at most %d groups", INVITE_MAX_GROUPS);
    }
    for (size_t index = 0; index < groups->count; index++) {
        if (tuf_check_group(groups->items[index], error) < 0) {
            return -1;
        }
    }
    return 0;
}

int move_sign(const struct move *move, const struct signer *enrolment_key, cJSON **document,
              struct error *error)
{
    cJSON *body = json_object();
    json_set_string(body, "_type", MOVE_TYPE);
    json_set_integer(body, "version", MOVE_VERSION);
    json_set(body, "key", tuf_key_json(signer_public_key(enrolment_key)));
    json_set_string(body, "org_id", move->org_id);
    json_set_string(body, "device", move->device);
    json_set_strings(body, "groups", &move->groups);
    tuf_set_time(body, "issued", move->issued_ms);
    AUTO_JSON cJSON *made = tuf_document_create(body);
    if (check_groups(&move->groups, error) < 0 ||
        tuf_document_sign(made, enrolment_key, error) < 0) {
        return -1;
    }
    *document = STEAL(made);
    return 0;
}

int move_parse(const cJSON *document, struct move *move, struct error *error)
{
    const cJSON *body = NULL;
    if (tuf_document_body(document, MOVE_TYPE, &body, error) < 0 ||
        json_need_version(body, MOVE_VERSION, error) < 0 ||
        tuf_key_parse(json_get(body, "key"), &move->key, error) < 0 ||
        json_need_string(body, "org_id", &move->org_id, error) < 0 ||
        json_need_string(body, "device", &move->device, error) < 0 ||
        json_need_strings(body, "groups", &move->groups, error) < 0 ||
        tuf_need_time(body, "issued", &move->issued_ms, error) < 0 ||
        check_groups(&move->groups, error) < 0) {
        return error_wrap(error, "no valid move");
    }
    if (!tuf_document_is_signed_by(document, &move->key, NULL)) {
        return error_set(error, "a move is not signed by the key that it names");
    }
    return 0;
}

bool move_is_authorised(const struct move *move, const cJSON *document,
                        const struct tuf_metadata *targets)
{
    return text_equal(move->org_id, targets->org_id) && enrolment_vouches_for(targets, document);
}

void move_finish(struct move *move)
{
    strings_finish(&move->groups);
}
