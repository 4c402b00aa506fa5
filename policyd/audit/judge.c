#include "policyd/audit/judge.h"

#include "common/base/text.h"
#include "common/cli/activity.h"

static bool is_borne_out(const struct claim *claim, const struct findings *findings)
{
    for (size_t index = 0; index < findings->count; index++) {
        const struct finding *finding = &findings->items[index];
        for (size_t source = 0; source < finding->source_count; source++) {
            if (match_claim(claim, finding->sources[source].evidence)) {
                return true;
            }
        }
    }
    return false;
}

/* For a merge that no seal names. A forge may copy into it the trailers of what it merges. */
static void judge_merge(const struct audit *audit, const struct findings *findings,
                        struct finding *finding)
{
    const struct commit *merge = finding->commit;
    struct error reason = {0};
    int clean = commit_range_is_clean_merge(audit->reader, merge, &reason);
    if (clean < 0) {
        finding_set(finding, COMMIT_UNAVAILABLE, "%s", reason.message);
        return;
    }
    finding->status = COMMIT_CLEAN_MERGE;
    if (clean == 0) {
        finding_set(finding, COMMIT_UNATTESTED,
                    "this merge resolves a conflict, or makes a change of its own");
    }
    for (size_t index = 0; index < merge->claim_count; index++) {
        const struct claim *claim = &merge->claims[index];
        if (clean == 0 || !is_borne_out(claim, findings)) {
            finding_set(finding,
                        clean > 0 && findings_await_seal(findings) ? COMMIT_UNAVAILABLE
                                                                   : COMMIT_MISMATCH,
                        "it claims session %s, and is no clean merge of that session's work",
                        claim_sealer(claim));
        }
    }
}

static void apply_demands(const struct audit *audit, struct finding *finding)
{
    if (finding->commit->has_more_claims) {
        strings_addf(&finding->violations, "it makes more than %d claims, too many to check",
                     COMMIT_MAX_CLAIMS);
    }
    if (audit->requirements->attested && finding->status == COMMIT_UNATTESTED) {
        strings_add(&finding->violations, "every commit must be attested");
    }
    for (size_t index = 0; index < finding->source_count; index++) {
        const struct evidence *evidence = finding->sources[index].evidence;
        requirements_check(audit->requirements, evidence, &finding->violations);
        strings_add_vector(&finding->notes, strings_vector(&evidence->attestation.warnings));
        strings_add_vector(&finding->notes, strings_vector(&evidence->attestation.notes));
    }
}

/* An approver sees what a session's commits do together, so the first few alone may do more. */
static void note_partial_work(struct findings *findings)
{
    AUTO_STRINGS struct strings present = {0};
    for (size_t index = 0; index < findings->count; index++) {
        const struct finding *finding = &findings->items[index];
        if (finding->source_count == 1 && finding->sources[0].original != NULL) {
            strings_add(&present, finding->sources[0].original);
        }
    }
    strings_sort(&present);
    for (size_t index = 0; index < findings->count; index++) {
        struct finding *finding = &findings->items[index];
        if (finding->source_count != 1 || finding->sources[0].original == NULL) {
            continue;
        }
        const cJSON *entry = finding->sources[0].entry;
        const char *next = json_get(entry, "next") != NULL ? json_string(entry, "next")
                                                           : json_string(entry->next, "id");
        if (next != NULL && !strings_search(&present, next)) {
            strings_addf(&finding->notes, "the session's next commit, %.12s, is not in the range",
                         next);
        }
    }
}

int judge_range(const struct audit *audit, struct commit_range *range, struct findings *findings,
                struct error *error)
{
    AUTO_ACTIVITY struct activity activity = {0};
    activity_start(&activity, "checking commits");
    AUTO_FREE bool *wanted = xcalloc(range->count + 1, sizeof(*wanted));
    for (size_t index = 0; index < range->count; index++) {
        wanted[index] = match_needs_change_id(audit, &range->commits[index]);
    }
    if (commit_range_find_change_ids(audit->reader, range, wanted, error) < 0) {
        return -1;
    }
    /* Parents come first, so a merge is judged after all that it merges. */
    for (size_t index = 0; index < range->count; index++) {
        struct finding *finding = ARRAY_PUSH(findings->items, findings->count);
        finding->commit = &range->commits[index];
        activity_count(&activity, index, range->count);
        if (finding->commit->parents.count > 1 && !match_is_sealed(audit, finding->commit)) {
            judge_merge(audit, findings, finding);
        } else if (match_commit(audit, finding, error) < 0) {
            return -1;
        }
        apply_demands(audit, finding);
    }
    note_partial_work(findings);
    return 0;
}
