/* Whose name a commit lands in. A session can claim any, so a claim counts only if it is proven. */
#pragma once

#include "agentd/session/apply/graph.h"

/*
 * Makes NODE_CARRIED of each commit that is exactly what picking a known commit by the same author
 * and of the same date gives, as after a rebase or a rewording. All others become the agent's.
 */
int authors_match(struct graph *graph, struct error *error);

/* The developer, as the author of their work as it was when the session began. */
NEVER_NULL char *authors_developer(const struct work *work);
