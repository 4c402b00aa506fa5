/* What would let a refused thing through, under today's policy. */
#pragma once

#include "agentd/session/plan/visible_paths.h"
#include "agentd/state/refusals.h"
#include "common/policy/policy.h"

struct remedy {
    char *rule;   /* The narrowest entry for chock.zon's .rules; NULL if no rule would help. */
    char *advice; /* A sentence without its full stop; may be NULL where there is a rule. */
    bool capped;  /* A ceiling denies it, or keeps asking. */
};

#define AUTO_REMEDY CLEANUP(remedy_finish)

void remedy_find(const struct denial *denial, const struct policy *policy,
                 const struct visible_paths *visible, struct remedy *remedy);

void remedy_finish(struct remedy *remedy);
