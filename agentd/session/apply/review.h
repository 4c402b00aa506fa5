/* What a person reads before they let work land. All of it is safe on a terminal. */
#pragma once

#include "agentd/session/apply/replay.h"

/* Appends the refs, the commits, diffstats, the files that will run later, and what cannot come
 * back. */
int review_summary(const struct work *work, const struct replay *replay, struct buffer *out,
                   struct error *error);

/* Adds sentences about commits that do not land as they were made. */
void review_list_notes(const struct replay *replay, struct strings *notes);

/* Appends every view as a diff and then the messages, or as much as `limit` bytes hold, and then
 * says so. */
int review_diff(const struct work *work, const struct replay *replay, size_t limit,
                struct buffer *out, struct error *error);
