#include "policyd/audit/report.h"

#include "common/base/text.h"

static const char *const standing_names[COMMIT_COUNT] = {
    [COMMIT_ATTESTED] = "attested",       [COMMIT_SAME_PATCH] = "same_patch",
    [COMMIT_CLEAN_MERGE] = "clean_merge", [COMMIT_UNATTESTED] = "unattested",
    [COMMIT_UNAVAILABLE] = "unavailable", [COMMIT_MISMATCH] = "mismatch",
};

static const char *const result_names[] = {
    [AUDIT_PASS] = "pass",
    [AUDIT_VIOLATION] = "violation",
    [AUDIT_UNAVAILABLE] = "unavailable",
};

/* Work that was resumed or applied later was done by its ancestors' models. */
static void set_models(cJSON *session, const struct evidence *evidence)
{
    AUTO_STRINGS struct strings names = {0};
    const cJSON *predicate = NULL;
    for (size_t index = 0; (predicate = evidence_predicate(evidence, index)) != NULL; index++) {
        const cJSON *models = json_get(predicate, "models");
        JSON_FOR (model, models) {
            strings_add_unique(&names, json_string_or(model, "model", "unnamed"));
        }
    }
    json_set_strings(session, "models", &names);
}

static cJSON *describe_source(const struct finding_source *source)
{
    const struct attestation *attestation = &source->evidence->attestation;
    const struct seal *seal = &attestation->seal;
    const char *worker = evidence_worker(source->evidence);
    cJSON *session = json_object();
    json_set_string(session, "id", worker);
    json_set_string(session, "applied_in",
                    text_equal(worker, seal->session) ? NULL : seal->session);
    json_set_string(session, "seal", seal->digest);
    json_set_string(session, "original", source->original);
    set_models(session, source->evidence);
    AUTO_STRINGS struct strings approvers = {0};
    json_set_bool(session, "approved_by_person", evidence_approvers(source->evidence, &approvers));
    json_set_strings(session, "approvers", &approvers);
    json_set_string(session, "owner", attestation->enrolment.invite.owner);
    json_set_string(session, "device", seal->device);
    json_set_string(session, "custody", seal->custody);
    json_set_string(session, "key_level", key_level_name(attestation->level));
    json_set_integer(session, "release", seal->release);
    json_set(session, "ceilings", json_copy(json_get(seal->predicate, "ceilings")));
    tuf_set_time(session, "logged", attestation->logged_ms);
    return session;
}

static cJSON *describe_finding(const struct finding *finding)
{
    cJSON *commit = json_object();
    json_set_string(commit, "id", finding->commit->id);
    json_set_string(commit, "subject", finding->commit->subject);
    json_set_string(commit, "status", standing_names[finding->status]);
    json_set_string(commit, "result", result_names[finding_result(finding)]);
    json_set_string(commit, "reason", finding->reason);
    cJSON *sessions = json_set(commit, "sessions", json_array());
    for (size_t index = 0; index < finding->source_count; index++) {
        json_push(sessions, describe_source(&finding->sources[index]));
    }
    json_set_strings(commit, "violations", &finding->violations);
    json_set_strings(commit, "notes", &finding->notes);
    return commit;
}

cJSON *report_create(const char *base, const char *head, const struct findings *findings)
{
    cJSON *report = json_object();
    json_set_integer(report, "version", REPORT_VERSION);
    json_set_string(report, "base", base);
    json_set_string(report, "head", head);
    json_set_string(report, "result", result_names[findings_result(findings)]);
    cJSON *counts = json_set(report, "counts", json_object());
    cJSON *commits = json_set(report, "commits", json_array());
    int64_t totals[COMMIT_COUNT] = {0};
    for (size_t index = 0; index < findings->count; index++) {
        totals[findings->items[index].status]++;
        json_push(commits, describe_finding(&findings->items[index]));
    }
    for (size_t index = 0; index < COMMIT_COUNT; index++) {
        json_set_integer(counts, standing_names[index], totals[index]);
    }
    return report;
}
