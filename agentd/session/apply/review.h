/* What a person reads before they let work land. All of it is safe on a terminal. */
#pragma once

#include "agentd/session/apply/replay.h"

/* Appends the commits, a diffstat, the files that will run later, and what cannot come back. */
int review_summary(const struct work *work, const struct replay *replay, struct buffer *out,
                   struct error *error);

/* Appends the whole change as a diff, or as much as `limit` bytes hold, and then says so. */
int review_diff(const struct work *work, size_t limit, struct buffer *out, struct error *error);
