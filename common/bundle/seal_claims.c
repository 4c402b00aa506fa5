#include "common/bundle/seal_claims.h"

#include "common/base/text.h"
#include "common/bundle/move.h"
#include "common/policy/policy.h"

#include <inttypes.h>
#include <string.h>

enum { CLOCK_SKEW_MS = 5 * 60 * 1000 };

static bool lists_ceiling(const cJSON *list, const struct tuf_ceiling *ceiling)
{
    JSON_FOR (item, list) {
        if (text_equal(json_string(item, "name"), ceiling->name) &&
            text_equal(json_string(item, "sha256"), ceiling->sha256)) {
            return true;
        }
    }
    return false;
}

/* The release holds org.zon and those groups' ceilings that both it and the seal name. */
int seal_claims_check_ceilings(const struct seal *seal, const struct tuf_release *release,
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

/* The first group whose ceiling binds a device in these, and that the session ran without. */
static const char *missing_group(const struct strings *groups, const struct tuf_release *release)
{
    for (size_t index = 0; index < groups->count; index++) {
        AUTO_FREE char *name = tuf_group_ceiling(groups->items[index]);
        if (json_get(json_get(release->targets.body, "targets"), name) != NULL &&
            tuf_ceilings_find(&release->ceilings, name) == NULL) {
            return groups->items[index];
        }
    }
    return tuf_release_lacks_default(release, groups) ? TUF_DEFAULT_GROUP : NULL;
}

/*
 * The server says which groups a device is in, so it can leave one out. That is worth seeing,
 * unless an administrator had moved the device. Any earlier move will do: the device may have been
 * offline.
 */
int seal_claims_check_groups(const struct seal *seal, const struct tuf_release *release,
                             const struct enrolment *enrolment, const cJSON *moves,
                             struct strings *warnings, struct error *error)
{
    if (cJSON_GetArraySize(moves) > BUNDLE_MAX_MOVES) {
        return error_set(error, "a bundle holds at most %d moves", BUNDLE_MAX_MOVES);
    }
    const char *missing = missing_group(&enrolment->invite.groups, release);
    JSON_FOR (document, moves) {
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
    if (missing != NULL && !strings_contain(&enrolment->invite.groups, missing)) {
        strings_addf(warnings,
                     "the device was invited into no group that has a ceiling, but session %s ran "
                     "without " TUF_DEFAULT_CEILING,
                     seal->session);
    } else if (missing != NULL) {
        AUTO_FREE char *name = tuf_group_ceiling(missing);
        strings_addf(warnings,
                     "the device was invited into group %s, but session %s ran without %s", missing,
                     seal->session, name);
    }
    return 0;
}

int seal_claims_check_identity(const struct seal *seal, const struct enrolment *enrolment,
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

int seal_claims_check_level(const char *envelope, const struct public_key *device,
                            const struct tuf_release *release, enum key_level *level,
                            struct error *error)
{
    AUTO_POLICY struct policy *policy = policy_create();
    for (size_t index = 0; index < release->ceilings.count; index++) {
        const struct tuf_ceiling *ceiling = &release->ceilings.items[index];
        if (policy_add_text(policy, policy_layer_kind_of_target(ceiling->name), ceiling->name,
                            ceiling->text, strlen(ceiling->text), error) < 0) {
            return error_wrap(error, "this version cannot read the ceiling");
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
