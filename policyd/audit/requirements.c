#include "policyd/audit/requirements.h"

#include "common/base/text.h"

static void check_approver(const struct requirements *requirements, const struct evidence *evidence,
                           struct strings *shortfalls)
{
    AUTO_STRINGS struct strings users = {0};
    const char *owner = evidence->attestation.enrolment.invite.owner;
    if (!requirements->approver && requirements->owners.count == 0) {
        return;
    }
    if (!evidence_approvers(evidence, &users)) {
        strings_add(shortfalls, users.count == 0
                                    ? "no person approved it"
                                    : "its seal does not show that a person approved every apply");
    } else if (requirements->owners.count > 0 &&
               (owner == NULL || !strings_contain(&requirements->owners, owner))) {
        strings_addf(shortfalls, "it was approved on a device of %s, who is not a named approver",
                     owner != NULL ? owner : "no named owner");
    }
}

/* NULL if the session ran under the base's chock.zon and nothing that could widen it. */
static const char *find_policy_fault(const struct requirements *requirements,
                                     const cJSON *predicate)
{
    const cJSON *policy = json_get(predicate, "policy");
    const cJSON *layers = json_get(policy, "layers");
    const char *sha256_text = "";
    JSON_FOR (layer, layers) {
        if (text_equal(json_string(layer, "kind"), "project")) {
            sha256_text = json_string_or(layer, "sha256", "?");
        }
    }
    if (!text_equal(sha256_text, requirements->base_policy_sha256)) {
        return sha256_text[0] != '\0' ? "ran under a chock.zon that is not the base's"
                                      : "ran without the base's chock.zon";
    }
    return cJSON_GetArraySize(json_get(policy, "flags")) > 0
               ? "overrode the base's chock.zon with --policy-rule"
               : NULL;
}

static void check_policy(const struct requirements *requirements, const struct evidence *evidence,
                         struct strings *shortfalls)
{
    const cJSON *predicate = NULL;
    for (size_t index = 0; (predicate = evidence_predicate(evidence, index)) != NULL; index++) {
        const char *fault = find_policy_fault(requirements, predicate);
        if (fault != NULL) {
            strings_addf(shortfalls, "session %s %s", json_string(predicate, "session"), fault);
        }
    }
    if (!evidence_is_whole(evidence)) {
        strings_add(shortfalls, "the work continues a session whose policy is not in the bundle");
    }
}

void requirements_check(const struct requirements *requirements, const struct evidence *evidence,
                        struct strings *shortfalls)
{
    const struct attestation *attestation = &evidence->attestation;
    check_approver(requirements, evidence, shortfalls);
    if (requirements->agent_custody && !text_equal(attestation->seal.custody, "agent")) {
        strings_add(shortfalls, "the developer could use the key that sealed it");
    }
    if (attestation->level < requirements->level) {
        strings_addf(shortfalls, "it was sealed with %s", key_level_phrase(attestation->level));
    }
    if (requirements->base_policy) {
        check_policy(requirements, evidence, shortfalls);
    }
}
