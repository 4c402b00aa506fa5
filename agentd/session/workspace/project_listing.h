/* Listing a whole project on several threads, in the order that a walk on one would give. */
#pragma once

#include "agentd/session/workspace/project_scan.h"

/*
 * Fills the scan's entries, with their paths, statuses and parents, and whether they can be read.
 * Only files, links and directories are listed, and nothing inside a ".git".
 */
int project_listing_take(struct project_scan *scan, struct error *error);
