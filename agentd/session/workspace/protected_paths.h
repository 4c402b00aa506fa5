/* What a session may not change: deny_write, every chock.zon, and whatever those are links to. */
#pragma once

#include "agentd/session/workspace/manifest.h"
#include "agentd/session/workspace/record.h"

/*
 * Adds patterns for all of it. The record and the manifest say which paths to look at, and their
 * links are read in the real project.
 */
void protected_paths_list(const struct record *record, const struct manifest *manifest,
                          const struct strings *deny_write, struct strings *patterns);
