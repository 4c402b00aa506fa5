#include "common/bundle/bundle.h"

#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/bundle/move.h"
#include "common/policy/policy.h"
#include "common/tuf/client.h"

#include <inttypes.h>
#include <string.h>

enum { SHORTEST_COMMIT = 7, CLOCK_SKEW_MS = 5 * 60 * 1000 };

/* What a bundle's seal and its ancestors are all checked against. */
struct context {
    const struct tuf_roots *roots;
    const cJSON *files;
    const struct enrolment *enrolment;
    struct strings *warnings;
    const cJSON *moves;
};

void bundle_seal_groups(const struct seal *seal, struct strings *groups)
{
    const cJSON *ceilings = json_get(seal->predicate, "ceilings");
    const cJSON *ceiling = NULL;
    JSON_EACH (ceiling, ceilings) {
        AUTO_FREE char *group = tuf_ceiling_group(json_string_or(ceiling, "name", ""));
        if (group != NULL) {
            strings_add(groups, group);
        }
    }
}

bool bundle_is_commit(const char *text)
{
    size_t length = strlen(text);
    return length >= SHORTEST_COMMIT && length < SHA256_HEX_SIZE && hex_is_valid(text, length);
}

static bool lists_ceiling(const cJSON *list, const struct tuf_ceiling *ceiling)
{
    const cJSON *item = NULL;
    JSON_EACH (item, list) {
        if (text_equal(json_string(item, "name"), ceiling->name) &&
            text_equal(json_string(item, "sha256"), ceiling->sha256)) {
            return true;
        }
    }
    return false;
}

/* The release holds org.zon and those groups' ceilings that both it and the seal name. */
static int check_ceilings(const struct seal *seal, const struct tuf_release *release,
                          struct error *error)
{
    const cJSON *claimed = json_get(seal->predicate, "ceilings");
    const cJSON *layers = json_get(json_get(seal->predicate, "policy"), "layers");
    for (size_t index = 0; index < release->ceilings.count; index++) {
        const struct tuf_ceiling *ceiling = &release->ceilings.items[index];
        /* A session that ended before it had built a policy has no layers, and decided nothing. */
        if (!lists_ceiling(claimed, ceiling) ||
            (cJSON_GetArraySize(layers) > 0 && !lists_ceiling(layers, ceiling))) {
            return error_set(error, "the session did not run under the %s of release %" PRId64,
                             ceiling->name, seal->release);
        }
    }
    if ((size_t)cJSON_GetArraySize(claimed) != release->ceilings.count) {
        return error_set(error, "the seal names a ceiling that is not in release %" PRId64,
                         seal->release);
    }
    return 0;
}

/* The first of these groups that has a ceiling which the session ran without, or NULL. */
static const char *missing_group(const struct strings *groups, const struct tuf_release *release)
{
    for (size_t index = 0; index < groups->count; index++) {
        AUTO_FREE char *name = tuf_group_ceiling(groups->items[index]);
        if (json_get(json_get(release->targets.body, "targets"), name) != NULL &&
            tuf_ceilings_find(&release->ceilings, name) == NULL) {
            return groups->items[index];
        }
    }
    return NULL;
}

/*
 * The server says which groups a device is in, so it can leave one out. That is worth seeing,
 * unless an administrator had moved the device. Any earlier move will do: the device may have been
 * offline.
 */
static int check_groups(const struct context *context, const struct seal *seal,
                        const struct tuf_release *release, struct error *error)
{
    if (cJSON_GetArraySize(context->moves) > BUNDLE_MAX_MOVES) {
        return error_set(error, "a bundle holds at most %d moves", BUNDLE_MAX_MOVES);
    }
    const char *missing = missing_group(&context->enrolment->invite.groups, release);
    const cJSON *document = NULL;
    JSON_EACH (document, context->moves) {
        AUTO_MOVE struct move move = {0};
        if (move_parse(document, &move, error) < 0) {
            return -1;
        }
        if (text_equal(move.device, seal->device) &&
            move_is_authorised(&move, document, &release->targets) &&
            move.issued_ms <= seal->ended_ms + CLOCK_SKEW_MS &&
            missing_group(&move.groups, release) == NULL) {
            missing = NULL;
        }
    }
    if (missing != NULL) {
        AUTO_FREE char *name = tuf_group_ceiling(missing);
        strings_addf(context->warnings,
                     "the device was invited into group %s, but session %s ran without %s", missing,
                     seal->session, name);
    }
    return 0;
}

static int check_claims(const struct seal *seal, const struct enrolment *enrolment,
                        struct error *error)
{
    const struct invite *invite = &enrolment->invite;
    const char *owner = json_string(seal->predicate, "owner");
    if (!text_equal(seal->device, enrolment->device) || !text_equal(seal->org, invite->org) ||
        (owner != NULL && !text_equal(owner, invite->owner))) {
        return error_set(error, "the seal names a device, owner or organisation other than those "
                                "of its enrolment");
    }
    if (seal->release < invite->lowest_release) {
        return error_set(error, "the seal names release %" PRId64 ", which predates the invite",
                         seal->release);
    }
    if (!text_equal(seal->custody, "user") &&
        !(text_equal(seal->custody, "agent") && invite->managed)) {
        return error_set(error,
                         "the seal claims custody '%s', and only a device with a managed invite "
                         "may claim 'agent'",
                         seal->custody);
    }
    return 0;
}

static int check_level(const char *envelope, const struct public_key *device,
                       const struct tuf_release *release, enum key_level *level,
                       struct error *error)
{
    AUTO_POLICY struct policy *policy = policy_create();
    for (size_t index = 0; index < release->ceilings.count; index++) {
        const struct tuf_ceiling *ceiling = &release->ceilings.items[index];
        if (policy_add_text(policy, policy_layer_kind_of_target(ceiling->name), ceiling->name,
                            ceiling->text, strlen(ceiling->text), error) < 0) {
            return error_wrap(error, "this chockctl cannot read the ceiling");
        }
    }
    const struct policy_settings *settings = policy_settings(policy);
    if (key_level_of(envelope, strlen(envelope), device, &settings->card_roots, level, error) < 0) {
        return -1;
    }
    if (settings->seal == POLICY_SEAL_CARD && *level == LEVEL_SOFTWARE) {
        return error_set(error, "the ceiling has .seal = .card, and no card signed the seal");
    }
    return 0;
}

/* `entry` is the bundle or one of its ancestors. The caller finishes `seal` either way. */
static int check_entry(const struct context *context, const cJSON *entry, struct seal *seal,
                       enum key_level *level, struct error *error)
{
    cJSON *envelope = NULL;
    int64_t root_version = 0;
    if (json_need_object(entry, "envelope", &envelope, error) < 0 ||
        json_need_integer(entry, "root", &root_version, error) < 0) {
        return -1;
    }
    const struct tuf_metadata *root = tuf_roots_find(context->roots, root_version);
    if (root == NULL) {
        return error_set(error, "root %" PRId64 " does not follow from the pinned root %" PRId64,
                         root_version, context->roots->items[0].version);
    }
    AUTO_FREE char *text = json_print(envelope);
    if (seal_verify(text, strlen(text), &context->enrolment->key, seal, error) < 0) {
        return -1;
    }
    AUTO_STRINGS struct strings groups = {0};
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    bundle_seal_groups(seal, &groups);
    if (tuf_release_read(root, seal->release, &groups, context->files, &release, error) < 0 ||
        enrolment_verify(context->enrolment, &release.targets, error) < 0 ||
        check_claims(seal, context->enrolment, error) < 0 ||
        check_ceilings(seal, &release, error) < 0 ||
        check_level(text, &context->enrolment->key, &release, level, error) < 0) {
        return -1;
    }
    return check_groups(context, seal, &release, error);
}

static int check_ancestors(const struct context *context, const cJSON *ancestors,
                           struct attestation *attestation, struct error *error)
{
    if (cJSON_GetArraySize(ancestors) > BUNDLE_MAX_ANCESTORS) {
        return error_set(error, "a bundle holds at most %d ancestors", BUNDLE_MAX_ANCESTORS);
    }
    AUTO_JSON cJSON *parent = json_copy(json_get(attestation->seal.predicate, "parent"));
    const cJSON *entry = NULL;
    JSON_EACH (entry, ancestors) {
        AUTO_SEAL struct seal seal = {0};
        enum key_level level = LEVEL_SOFTWARE;
        if (check_entry(context, entry, &seal, &level, error) < 0) {
            return error_wrap(error, "an ancestor");
        }
        if (!text_equal(json_string(parent, "session"), seal.session) ||
            !text_equal(json_string(parent, "head"), seal.head)) {
            return error_set(error, "session %s is not the ancestor that was named", seal.session);
        }
        strings_add(&attestation->ancestors, seal.session);
        json_release(&parent);
        parent = json_copy(json_get(seal.predicate, "parent"));
    }
    if (json_string(parent, "session") != NULL) {
        strings_addf(context->warnings, "the work continues session %s, which is not in the bundle",
                     json_string(parent, "session"));
    }
    return 0;
}

static int check_roots(const cJSON *files, struct tuf_roots *roots, struct error *error)
{
    const struct tuf_metadata *pinned = tuf_roots_newest(roots);
    AUTO_FREE char *path = tuf_metadata_path(TUF_ROOT, pinned->version);
    AUTO_TUF_ROOTS struct tuf_roots bundled = {0};
    const char *text = NULL;
    if (json_need_string(files, path, &text, error) < 0 ||
        tuf_roots_pin(&bundled, text, error) < 0 ||
        tuf_metadata_check_org(&bundled.items[0], pinned, error) < 0) {
        return error_wrap(error, "the bundle's root");
    }
    if (!text_equal(bundled.items[0].digest, pinned->digest)) {
        return error_set(error, "the bundle's root is not the pinned one");
    }
    return tuf_roots_recall(roots, files, error) < 0 ? -1 : tuf_roots_follow(roots, files, error);
}

static int check_device_key(const cJSON *bundle, const struct enrolment *enrolment,
                            struct error *error)
{
    struct public_key key;
    if (public_key_from_pem(json_string_or(bundle, "device_key", ""), &key, error) < 0) {
        return error_wrap(error, "\"device_key\"");
    }
    if (!public_key_equal(&key, &enrolment->key)) {
        return error_set(error, "\"device_key\" is not the key that was enrolled");
    }
    return 0;
}

int bundle_verify(const cJSON *bundle, struct tuf_roots *roots, struct attestation *attestation,
                  struct error *error)
{
    AUTO_ATTESTATION struct attestation found = {0};
    cJSON *files = NULL;
    cJSON *ancestors = NULL;
    if (json_need_version(bundle, BUNDLE_VERSION, error) < 0 ||
        json_need_object(bundle, "files", &files, error) < 0 ||
        json_need_array(bundle, "ancestors", &ancestors, error) < 0 ||
        check_roots(files, roots, error) < 0 ||
        enrolment_parse(json_get(bundle, "enrolment"), &found.enrolment, error) < 0 ||
        check_device_key(bundle, &found.enrolment, error) < 0) {
        return -1;
    }
    struct context context = {roots, files, &found.enrolment, &found.warnings,
                              json_get(bundle, "moves")};
    if (check_entry(&context, bundle, &found.seal, &found.level, error) < 0 ||
        check_ancestors(&context, ancestors, &found, error) < 0) {
        return -1;
    }
    *attestation = found;
    found = (struct attestation){0};
    return 0;
}

void attestation_finish(struct attestation *attestation)
{
    enrolment_finish(&attestation->enrolment);
    seal_finish(&attestation->seal);
    strings_finish(&attestation->ancestors);
    strings_finish(&attestation->warnings);
    strings_finish(&attestation->notes);
}
