/* What a person reads, and the log holds, of the files that --include takes. */
#pragma once

#include "agentd/session/apply/included.h"

/* Appends sections, safe on a terminal, that name the files and flag those that run later. */
void included_summarise(const struct work *work, const struct included *included,
                        struct buffer *out);

/*
 * Appends a diff from the project's files to the session's, safe on a terminal. Files too large or
 * too many for that are named in a last line.
 */
int included_diff(const struct work *work, const struct included *included, struct buffer *out,
                  struct error *error);

/* Sets "included" to {count, paths} in an event, if there are any. */
void included_record(const struct edits *edits, cJSON *object);
