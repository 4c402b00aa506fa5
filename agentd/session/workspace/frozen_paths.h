/*
 * The read-only paths, such as chock.zon, that differ on another branch. Git would fail to write
 * them in a merge, a rebase or a switch, so it is told to leave the working files alone there.
 */
#pragma once

#include "agentd/session/workspace/repository.h"

/* Adds the topmost such paths, sorted. `git` must be able to read the repository's objects. */
int frozen_paths_find(const struct repository *repository, const struct git *git,
                      const struct strings *deny_write, struct strings *paths, struct error *error);

/* Marks them in the index of a git directory of the copy that no sandbox has seen yet. */
int frozen_paths_mark(const char *private_directory, const char *git_directory,
                      const struct strings *paths, struct error *error);
