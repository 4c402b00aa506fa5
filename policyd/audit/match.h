/* Holding one commit against the evidence. A merge can match only by its id. */
#pragma once

#include "common/history/commit_range.h"
#include "policyd/audit/finding.h"
#include "policyd/audit/requirements.h"

struct audit {
    const struct git_reader *reader;
    struct evidence_set *evidence_set;
    const struct requirements *requirements;
    const char *missing; /* What it means that a session has no bundle, to follow its name. */
};

/* Whether a paragraph of trailers says of this evidence only what is true. */
bool match_claim(const struct claim *claim, const struct evidence *evidence);

/* Whether a seal names this very commit, and bears its claims out. */
bool match_is_sealed(const struct audit *audit, const struct commit *commit);

/* Whether match_commit will need the commit's change id, which costs more than its patch id. */
bool match_needs_change_id(const struct audit *audit, const struct commit *commit);

/* Sets the status, reason and sources of the finding, whose commit is set. */
int match_commit(const struct audit *audit, struct finding *finding, struct error *error);
