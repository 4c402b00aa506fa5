/* What a copy needs besides the project's files. Everything made here belongs to
 * sandbox_identity(). */
#pragma once

#include "agentd/session/workspace/manifest.h"
#include "agentd/session/workspace/project_scan.h"

/* Writes the root's chock.zon, or with NULL text sees that there is none. */
int copy_policy(const struct project_scan *scan, const char *text, size_t length, const char *tree,
                struct error *error);

/* Gives a tree to sandbox_identity(), if that is not who we are. */
int copy_hand_over(const char *path, struct error *error);
