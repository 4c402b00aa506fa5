/* The one road from a session to the real project: workspace.apply. */
#pragma once

#include "agentd/session/session.h"

enum { APPLY_STATUS_REFUSED = 3 };

/*
 * Offers whatever work the session's copy holds, and tells the user what became of it. A refusal is
 * no error. The copy is kept unless all of it landed, or there was nothing.
 */
int apply_offer(struct session *session, struct error *error);

/*
 * The session kind "apply". Reads "parent" {session, head}, "yes" and "worktree" from the request.
 * See struct session_kind.
 */
int apply_run(struct session *session, struct error *error);
