/*
 * Taking a snapshot out of a private git directory again, so that another can be taken there. No
 * version of a file that the developer has since replaced stays among the objects.
 */
#pragma once

#include "agentd/session/workspace/git.h"

/* Notes the index and the objects as they are before any snapshot, and the tree of that index. */
int snapshot_reset_prepare(const struct git *git, const char *staged, struct error *error);

/* Goes back to that state, and sets `staged`. If none was noted, `staged` is "". */
int snapshot_reset(const struct git *git, char staged[GIT_ID_SIZE], struct error *error);
