/*
 * A digest of everything that a copy is made from. It has three parts: what its git directories are
 * made from, the files that git sees, and the rest.
 */
#pragma once

#include "agentd/session/workspace/project_scan.h"
#include "agentd/session/workspace/workspace.h"

/* Two requests with the same fingerprint make the same copy. */
NEVER_NULL char *copy_fingerprint(const struct workspace_request *request,
                                  const struct project_scan *scan);

/* Whether two copies have the same git directories. `left` may be NULL. */
bool fingerprint_same_git(const char *left, const char *right);

/* Whether they have the same snapshot as well. */
bool fingerprint_same_source(const char *left, const char *right);
