/* What becomes of ignored directories that are too large to copy, and of large untracked files. */
#pragma once

#include "agentd/session/workspace/project_scan.h"

#define LARGE_IGNORED_BYTES (INT64_C(4) << 30) /* Of all ignored directories together. */

enum {
    LARGE_IGNORED_ENTRIES = 500000,
    LARGE_UNTRACKED_BYTES = 100 << 20,
};

/*
 * Marks the largest ignored directories as `emptied` or `overlaid`, until the others fit the limits
 * and half the room on the store's disk.
 */
void large_files_leave_out(struct project_scan *scan, const struct store *store);

/* Makes git in the copy ignore each large untracked file, so that no start has to hash it. */
void large_files_ignore(struct project_scan *scan);

/* Adds a line for the developer about each thing that those two did. */
void large_files_describe(const struct project_scan *scan, struct strings *lines);
