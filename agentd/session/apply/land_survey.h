/* Working out every step of a landing, and what stands in its way. It changes no project. */
#pragma once

#include "agentd/session/apply/checkout.h"
#include "agentd/session/apply/journal.h"
#include "agentd/session/apply/land.h"

/* A worktree that the landing touches, or a project without git. */
struct land_site {
    const struct land_repository *repository;
    struct journal_worktree *worktree; /* NULL without git. */
    bool is_own;                       /* It is at the repository's prefix. */
    char *directory;
    char *source; /* Where its new files wait. */
    char head[GIT_ID_SIZE];
    struct checkout checkout; /* Empty if its files and index stay. */
    struct edits edits;       /* Those of an own site are among the project's. */
};

struct land_survey {
    struct journal journal; /* Without its swap. */
    struct land_site **sites;
    size_t count;
    struct edits edits; /* Below the project's root. */
};

#define AUTO_LAND_SURVEY CLEANUP(land_survey_finish)

/* Fails as land_check does. */
int land_survey(const struct work *work, const struct land_plan *plan, struct land_survey *survey,
                struct error *error);

void land_survey_finish(struct land_survey *survey);
