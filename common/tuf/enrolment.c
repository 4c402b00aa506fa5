#include "common/tuf/enrolment.h"

#include "common/base/text.h"
#include "common/tuf/ceilings.h"

#include <inttypes.h>
#include <string.h>

#define INVITE_TYPE "chock.invite"
#define DEVICE_TYPE "chock.device"

enum { ENROLMENT_VERSION = 1 };

void enrolment_id(const struct public_key *key, char id[ENROLMENT_ID_SIZE])
{
    char fingerprint[SHA256_HEX_SIZE];
    public_key_fingerprint(key, fingerprint);
    text_copy(id, ENROLMENT_ID_SIZE, fingerprint);
}

int enrolment_check_name(const char *what, const char *name, struct error *error)
{
    AUTO_FREE char *shown = text_safe(name);
    if (name[0] == '\0' || strlen(name) > ENROLMENT_TEXT_LIMIT || !text_equal(shown, name)) {
        return error_set(error, "%s must be 1 to %d bytes of visible text", what,
                         ENROLMENT_TEXT_LIMIT);
    }
    return 0;
}

static cJSON *start_body(const char *type, const struct public_key *key)
{
    cJSON *body = json_object();
    json_set_string(body, "_type", type);
    json_set_integer(body, "version", ENROLMENT_VERSION);
    json_set(body, "key", tuf_key_json(key));
    return body;
}

static int read_body(const cJSON *document, const char *type, const cJSON **body,
                     struct public_key *key, struct error *error)
{
    if (tuf_document_body(document, type, body, error) < 0 ||
        json_need_version(*body, ENROLMENT_VERSION, error) < 0) {
        return -1;
    }
    return tuf_key_parse(json_get(*body, "key"), key, error);
}

static int check_invite(const struct invite *invite, struct error *error)
{
    if (invite->owner != NULL && enrolment_check_name("the owner", invite->owner, error) < 0) {
        return -1;
    }
    if (invite->uses < 1 || invite->uses > INVITE_MAX_USES) {
        return error_set(error, "an invite has 1 to %d uses", INVITE_MAX_USES);
    }
    if (invite->groups.count > INVITE_MAX_GROUPS) {
        return error_set(error, "an invite names at most %d groups", INVITE_MAX_GROUPS);
    }
    for (size_t index = 0; index < invite->groups.count; index++) {
        if (tuf_check_group(invite->groups.items[index], error) < 0) {
            return -1;
        }
    }
    return 0;
}

int invite_sign(const struct invite *invite, const struct signer *enrolment_key, cJSON **document,
                struct error *error)
{
    if (check_invite(invite, error) < 0) {
        return -1;
    }
    cJSON *body = start_body(INVITE_TYPE, &invite->key);
    json_set_string(body, "org", invite->org);
    json_set_string(body, "org_id", invite->org_id);
    json_set_string(body, "owner", invite->owner);
    json_set_strings(body, "groups", &invite->groups);
    json_set_bool(body, "managed", invite->managed);
    json_set_integer(body, "uses", invite->uses);
    tuf_set_time(body, "expires", invite->expires_ms);
    json_set_integer(body, "lowest_release", invite->lowest_release);
    AUTO_JSON cJSON *made = tuf_document_create(body);
    if (tuf_document_sign(made, enrolment_key, error) < 0) {
        return -1;
    }
    *document = STEAL(made);
    return 0;
}

static int read_invite(const cJSON *document, struct invite *invite, struct error *error)
{
    const cJSON *body = NULL;
    if (read_body(document, INVITE_TYPE, &body, &invite->key, error) < 0 ||
        json_need_string(body, "org", &invite->org, error) < 0 ||
        json_need_string(body, "org_id", &invite->org_id, error) < 0 ||
        json_need_strings(body, "groups", &invite->groups, error) < 0 ||
        json_need_integer(body, "uses", &invite->uses, error) < 0 ||
        tuf_need_time(body, "expires", &invite->expires_ms, error) < 0 ||
        json_need_integer(body, "lowest_release", &invite->lowest_release, error) < 0) {
        return -1;
    }
    invite->owner = json_string(body, "owner");
    invite->managed = json_is_true(body, "managed");
    return check_invite(invite, error);
}

int invite_parse(const cJSON *document, struct invite *invite, struct error *error)
{
    struct invite parsed = {0};
    if (read_invite(document, &parsed, error) < 0) {
        invite_finish(&parsed);
        return error_wrap(error, "no valid invite");
    }
    *invite = parsed;
    return 0;
}

void invite_finish(struct invite *invite)
{
    strings_finish(&invite->groups);
}

int enrolment_sign(const cJSON *invite_document, const struct signer *invite_key,
                   const struct signer *device_key, const char *hostname, int64_t now_ms,
                   cJSON **chain, struct error *error)
{
    char invite_digest[SHA256_HEX_SIZE];
    if (tuf_document_digest(invite_document, invite_digest, error) < 0) {
        return -1;
    }
    cJSON *body = start_body(DEVICE_TYPE, signer_public_key(device_key));
    json_set_string(body, "invite_sha256", invite_digest);
    json_set_string(body, "hostname", hostname);
    tuf_set_time(body, "enrolled", now_ms);

    AUTO_JSON cJSON *made = json_object();
    json_set(made, "invite", json_copy(invite_document));
    cJSON *device = json_set(made, "device", tuf_document_create(body));
    if (tuf_document_sign(device, invite_key, error) < 0 ||
        tuf_document_sign(device, device_key, error) < 0) {
        return -1;
    }
    *chain = STEAL(made);
    return 0;
}

static int read_device(const cJSON *document, struct enrolment *enrolment, struct error *error)
{
    const cJSON *body = NULL;
    char invite_digest[SHA256_HEX_SIZE];
    if (read_body(document, DEVICE_TYPE, &body, &enrolment->key, error) < 0 ||
        json_need_string(body, "hostname", &enrolment->hostname, error) < 0 ||
        enrolment_check_name("the host name", enrolment->hostname, error) < 0 ||
        tuf_need_time(body, "enrolled", &enrolment->enrolled_ms, error) < 0 ||
        tuf_document_digest(enrolment->invite_document, invite_digest, error) < 0) {
        return error_wrap(error, "no valid device certificate");
    }
    if (!text_equal(json_string(body, "invite_sha256"), invite_digest) ||
        !tuf_document_is_signed_by(document, &enrolment->invite.key, NULL)) {
        return error_set(error, "the device's key is not signed by its invite");
    }
    if (!tuf_document_is_signed_by(document, &enrolment->key, NULL)) {
        return error_set(error, "the device did not sign its own enrolment");
    }
    if (enrolment->enrolled_ms > enrolment->invite.expires_ms) {
        return error_set(error, "the invite had expired when the device enrolled");
    }
    enrolment_id(&enrolment->key, enrolment->device);
    return 0;
}

int enrolment_parse(const cJSON *chain, struct enrolment *enrolment, struct error *error)
{
    struct enrolment parsed = {.invite_document = json_get(chain, "invite")};
    if (invite_parse(parsed.invite_document, &parsed.invite, error) < 0 ||
        read_device(json_get(chain, "device"), &parsed, error) < 0) {
        enrolment_finish(&parsed);
        return -1;
    }
    *enrolment = parsed;
    return 0;
}

static bool is_signed_by_any(const cJSON *document, const cJSON *keys)
{
    JSON_FOR (object, keys) {
        struct public_key key;
        struct error ignored = {0};
        if (tuf_key_parse(object, &key, &ignored) == 0 &&
            tuf_document_is_signed_by(document, &key, NULL)) {
            return true;
        }
    }
    return false;
}

static bool is_listed(const cJSON *document, const cJSON *digests)
{
    char digest[SHA256_HEX_SIZE];
    struct error ignored = {0};
    if (tuf_document_digest(document, digest, &ignored) < 0) {
        return false;
    }
    digest[ENROLMENT_ID_SIZE - 1] = '\0';
    JSON_FOR (item, digests) {
        if (text_equal(cJSON_GetStringValue(item), digest)) {
            return true;
        }
    }
    return false;
}

void enrolment_role_keys(const struct tuf_metadata *targets, struct tuf_role_keys *keys)
{
    *keys = (struct tuf_role_keys){.threshold = 1};
    const cJSON *objects = json_get(tuf_metadata_extension(targets), ENROLMENT_KEYS);
    JSON_FOR (object, objects) {
        struct error unknown = {0};
        if (keys->count < TUF_MAX_SIGNATURES &&
            tuf_key_parse(object, &keys->keys[keys->count], &unknown) == 0) {
            keys->count++;
        }
    }
}

bool enrolment_keys_contain(const cJSON *keys, const struct public_key *key)
{
    AUTO_JSON cJSON *wanted = tuf_key_json(key);
    JSON_FOR (object, keys) {
        if (cJSON_Compare(object, wanted, true)) {
            return true;
        }
    }
    return false;
}

bool enrolment_key_is_retired(const struct tuf_metadata *targets, const cJSON *document)
{
    return is_signed_by_any(document,
                            json_get(tuf_metadata_extension(targets), ENROLMENT_RETIRED_KEYS));
}

bool enrolment_vouches_for(const struct tuf_metadata *targets, const cJSON *document)
{
    const cJSON *extension = tuf_metadata_extension(targets);
    return is_signed_by_any(document, json_get(extension, ENROLMENT_KEYS)) ||
           (enrolment_key_is_retired(targets, document) &&
            is_listed(document, json_get(extension, ENROLMENT_RETIRED_DOCUMENTS)));
}

int enrolment_verify(const struct enrolment *enrolment, const struct tuf_metadata *targets,
                     struct error *error)
{
    const struct invite *invite = &enrolment->invite;
    if (!text_equal(invite->org, targets->org) || !text_equal(invite->org_id, targets->org_id)) {
        return error_set(error, "the device's invite is from another organisation");
    }
    if (enrolment_vouches_for(targets, enrolment->invite_document)) {
        return 0;
    }
    return error_set(error,
                     "the device's invite is not signed by an enrolment key of release %" PRId64,
                     targets->version);
}

void enrolment_finish(struct enrolment *enrolment)
{
    invite_finish(&enrolment->invite);
}
