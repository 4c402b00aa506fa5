#include "policyd/audit/match.h"

#include "common/base/text.h"
#include "common/history/session_id.h"
#include "policyd/audit/squash.h"

static bool names_session(const struct claim *claim, const struct evidence *evidence)
{
    return (claim->session == NULL || text_equal(claim->session, evidence_worker(evidence))) &&
           (claim->applied_in == NULL ||
            text_equal(claim->applied_in, evidence->attestation.seal.session));
}

static bool names_approver(const struct claim *claim, const struct evidence *evidence)
{
    AUTO_STRINGS struct strings users = {0};
    bool always_asked = evidence_approvers(evidence, &users);
    return claim->approver == NULL || strings_contain(&users, claim->approver) ||
           (!always_asked && text_equal(claim->approver, APPROVER_POLICY));
}

bool match_claim(const struct claim *claim, const struct evidence *evidence)
{
    return names_session(claim, evidence) && names_approver(claim, evidence);
}

static bool bears_out(const struct commit *commit, const struct evidence *evidence)
{
    for (size_t index = 0; index < commit->claim_count; index++) {
        if (!match_claim(&commit->claims[index], evidence)) {
            return false;
        }
    }
    return true;
}

static void add_source(struct finding *finding, enum commit_status status,
                       struct finding_source source)
{
    finding->status = status;
    *ARRAY_PUSH(finding->sources, finding->source_count) = source;
}

/* Several seals can name one change. One that meets the requirements is best, and then the
 * earliest. */
static const struct mention *choose(const struct audit *audit, const struct commit *commit,
                                    enum mention_kind kind, const char *name)
{
    size_t count = 0;
    const struct mention *mentions = evidence_set_find(audit->evidence_set, kind, name, &count);
    const struct mention *earliest = NULL;
    for (size_t index = 0; index < count; index++) {
        const struct mention *mention = &mentions[index];
        if ((kind == MENTION_COMMIT &&
             !text_equal(json_string(mention->entry, "sha256"), commit->sha256)) ||
            !bears_out(commit, mention->evidence)) {
            continue;
        }
        AUTO_STRINGS struct strings shortfalls = {0};
        requirements_check(audit->requirements, mention->evidence, &shortfalls);
        if (shortfalls.count == 0) {
            return mention;
        }
        earliest = earliest != NULL ? earliest : mention;
    }
    return earliest;
}

bool match_is_sealed(const struct audit *audit, const struct commit *commit)
{
    return choose(audit, commit, MENTION_COMMIT, commit->id) != NULL;
}

bool match_needs_change_id(const struct audit *audit, const struct commit *commit)
{
    size_t count = 0;
    evidence_set_find(audit->evidence_set, MENTION_PATCH_ID, commit->patch_id, &count);
    return (count > 0 || commit->claim_count > 0) && !match_is_sealed(audit, commit);
}

/* Returns whether there were any. */
static bool add_entries(cJSON *entries, const struct evidence *evidence)
{
    const cJSON *commits = json_get(evidence_predicate(evidence, 0), "commits");
    JSON_FOR (entry, commits) {
        json_push(entries, json_copy(entry));
    }
    return cJSON_GetArraySize(commits) > 0;
}

/* Gives verified evidence of which the claim is true, or else NULL and says why in the finding. */
static const struct evidence *find_claimed(const struct audit *audit, const struct claim *claim,
                                           struct finding *finding)
{
    const char *session = claim_sealer(claim);
    size_t count = 0;
    const struct mention *mentions =
        evidence_set_find(audit->evidence_set, MENTION_SESSION, session, &count);
    const struct evidence *closest = NULL;
    for (size_t index = 0; index < count; index++) {
        const struct evidence *evidence = mentions[index].evidence;
        if (evidence->problem == NULL && match_claim(claim, evidence)) {
            return evidence;
        }
        closest = closest == NULL || closest->problem != NULL ? evidence : closest;
    }
    if (!session_id_is_valid(session)) {
        finding_set(finding, COMMIT_MISMATCH, "it claims '%s', which is no session's id", session);
    } else if (closest == NULL) {
        finding_set(finding, COMMIT_UNAVAILABLE, "it claims session %s, %s", session,
                    audit->missing);
        finding->awaits_seal = true;
    } else if (closest->problem != NULL) {
        finding_set(finding, COMMIT_MISMATCH,
                    "it claims session %s, whose bundle does not verify: %s", session,
                    closest->problem);
    } else if (!names_session(claim, closest)) {
        finding_set(finding, COMMIT_MISMATCH, "session %s applied the work of %s, and not of %s",
                    session, evidence_worker(closest), claim->session);
    } else {
        finding_set(finding, COMMIT_MISMATCH,
                    "it names '%s' as its approver, and the seal of session %s does not",
                    claim->approver, session);
    }
    return NULL;
}

/* Makes every claimed session a source. A false claim outweighs one that cannot be checked yet. */
static bool gather_claimed(const struct audit *audit, struct finding *finding)
{
    bool all_found = true;
    for (size_t index = 0; index < finding->commit->claim_count; index++) {
        const struct evidence *evidence =
            find_claimed(audit, &finding->commit->claims[index], finding);
        if (evidence == NULL && finding->status == COMMIT_MISMATCH) {
            finding->awaits_seal = false;
            return false;
        }
        all_found = all_found && evidence != NULL;
        bool is_new = evidence != NULL;
        for (size_t source = 0; source < finding->source_count; source++) {
            is_new = is_new && finding->sources[source].evidence != evidence;
        }
        if (is_new) {
            *ARRAY_PUSH(finding->sources, finding->source_count) =
                (struct finding_source){.evidence = evidence};
        }
    }
    return all_found;
}

/* No seal names the change that the commit makes. It may still be all its sessions' work in one. */
static int match_claimed(const struct audit *audit, struct finding *finding, struct error *error)
{
    AUTO_JSON cJSON *entries = json_array();
    const char *idle = NULL; /* A session that adds nothing would pass with any others. */
    for (size_t index = 0; index < finding->source_count; index++) {
        const struct evidence *evidence = finding->sources[index].evidence;
        idle = add_entries(entries, evidence) ? idle : evidence->attestation.seal.session;
    }
    enum squash_match match = SQUASH_UNKNOWN;
    if (squash_compare(audit->reader, entries, finding->commit, &match, error) < 0) {
        return -1;
    }
    const struct seal *seal = &finding->sources[0].evidence->attestation.seal;
    if (match == SQUASH_SAME && idle != NULL) {
        finding_set(finding, COMMIT_MISMATCH, "it claims session %s, which made no commit", idle);
    } else if (match == SQUASH_SAME) {
        finding->status = COMMIT_SAME_PATCH;
    } else if (finding->source_count > 1 && match == SQUASH_UNKNOWN) {
        finding_set(finding, COMMIT_UNAVAILABLE,
                    "it claims %zu sessions, which can be checked only against an unbroken run of "
                    "their own commits. Fetch those, or audit before the squash",
                    finding->source_count);
    } else if (finding->source_count > 1) {
        finding_set(finding, COMMIT_MISMATCH, "it claims %zu sessions, and is not their change",
                    finding->source_count);
    } else if (json_integer(json_get(seal->predicate, "omitted"), "commits", 0) > 0) {
        finding_set(finding, COMMIT_UNAVAILABLE,
                    "session %s made more commits than its seal has room for. Squash them",
                    seal->session);
    } else {
        finding_set(finding, COMMIT_MISMATCH, "it claims session %s, which made no such change",
                    seal->session);
    }
    return 0;
}

static void leave_unattested(const struct audit *audit, struct finding *finding)
{
    size_t count = 0;
    const struct mention *near =
        evidence_set_find(audit->evidence_set, MENTION_PATCH_ID, finding->commit->patch_id, &count);
    finding->status = COMMIT_UNATTESTED;
    if (count > 0) {
        strings_addf(&finding->notes,
                     "it has the patch id of work from session %s, but differs from it in white "
                     "space or position",
                     evidence_worker(near->evidence));
    }
}

int match_commit(const struct audit *audit, struct finding *finding, struct error *error)
{
    const struct commit *commit = finding->commit;
    const struct mention *itself = choose(audit, commit, MENTION_COMMIT, commit->id);
    const struct mention *match = itself;
    if (match == NULL && commit->change_id[0] != '\0') {
        match = choose(audit, commit, MENTION_CHANGE_ID, commit->change_id);
    }
    if (match != NULL) {
        add_source(finding, itself != NULL ? COMMIT_ATTESTED : COMMIT_SAME_PATCH,
                   (struct finding_source){match->evidence, json_string(match->entry, "id"),
                                           match->entry});
        return 0;
    }
    if (commit->claim_count == 0) {
        leave_unattested(audit, finding);
        return 0;
    }
    if (gather_claimed(audit, finding) && match_claimed(audit, finding, error) < 0) {
        return -1;
    }
    finding->source_count = finding->status == COMMIT_SAME_PATCH ? finding->source_count : 0;
    return 0;
}
