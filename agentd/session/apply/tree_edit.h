/* Changing paths in a git tree. Only the directories on the way are read, and no index is used. */
#pragma once

#include "agentd/session/apply/change.h"

/*
 * The tree that is `base` with each change's later version. A file takes the place of a directory,
 * and the reverse. It starts no process if there are no changes.
 */
int tree_change(const struct git *git, const char *base, const struct changes *changes,
                char tree[GIT_ID_SIZE], struct error *error);
