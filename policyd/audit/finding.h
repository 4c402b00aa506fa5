/* What an audit found out about one commit. */
#pragma once

#include "common/history/commit.h"
#include "policyd/audit/evidence.h"

enum commit_status {
    COMMIT_ATTESTED,
    COMMIT_SAME_PATCH,
    COMMIT_CLEAN_MERGE,
    COMMIT_UNATTESTED,
    COMMIT_UNAVAILABLE,
    COMMIT_MISMATCH,
    COMMIT_COUNT,
};

/* Each is also the exit status. */
enum audit_result {
    AUDIT_PASS = 0,
    AUDIT_VIOLATION = 1,
    AUDIT_UNAVAILABLE = 2,
};

/* Verified evidence that a commit rests on. */
struct finding_source {
    const struct evidence *evidence;
    const char *original; /* The sealed commit that it is or repeats; NULL for a whole apply. */
    const cJSON *entry;   /* The seal's, for `original`. */
};

struct finding {
    const struct commit *commit;
    enum commit_status status;
    char *reason; /* May be NULL. */
    bool awaits_seal;
    struct finding_source *sources; /* More than one only for a squash of several sessions. */
    size_t source_count;
    struct strings violations;
    struct strings notes;
};

/* In the order of the range. */
struct findings {
    struct finding *items;
    size_t count;
};

void finding_set(struct finding *finding, enum commit_status status, const char *format, ...)
    PRINTF_LIKE(3, 4);

enum audit_result finding_result(const struct finding *finding);

/* A violation outweighs missing evidence. */
enum audit_result findings_result(const struct findings *findings);

bool findings_await_seal(const struct findings *findings);
void findings_finish(struct findings *findings);
