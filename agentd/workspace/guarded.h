/* What a session may not change: deny_write, every chock.zon, and whatever those are links to. */
#pragma once

#include "agentd/workspace/manifest.h"

/*
 * Adds patterns for all of it. `manifest` says which paths to look at, and their links are read in
 * the real project at `root`. `deny_write` may be NULL.
 */
void guarded_list(const char *root, const struct manifest *manifest,
                  const struct strings *deny_write, struct strings *patterns);
