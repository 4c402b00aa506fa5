/* Hiding a file under every name that it has. */
#pragma once

#include "agentd/session/workspace/project_scan.h"

/*
 * Hides what deny_read names, also through a linked directory; untracked credentials; git
 * directories kept inside the project; what a hidden link points to; and every hard link to any of
 * these. `cache` is the project's directory for caches.
 */
void hiding_apply(struct project_scan *scan, const char *cache);
