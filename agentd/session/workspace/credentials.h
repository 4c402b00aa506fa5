/* Finding the untracked files that hold credentials, which are hidden with no rule that says so. */
#pragma once

#include "agentd/session/workspace/project_scan.h"

/*
 * Hides each, unless the project's allow_read names it or it is part of an installed package. A
 * package manager's settings get a stand-in. `cache` is the project's directory for caches.
 */
void credentials_hide(struct project_scan *scan, const char *cache);
