/* What a session fixes when it starts, and so cannot narrow to fit a later ceiling. */
#pragma once

#include "agentd/session/core/confinement.h"

/* The rule by which a ceiling refuses everything to everyone, or NULL if it leaves anything. */
const struct policy_rule *ceiling_conflicts_find_halt(const struct policy_layer *layer);

/*
 * What `policy` forbids in the copy or the sandbox that were built under an earlier policy, as
 * a phrase to follow "the ceiling". NULL if they still fit.
 */
char *ceiling_conflicts_describe(const struct session_confinement *confinement,
                                 const struct policy *policy);
