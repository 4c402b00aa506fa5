/*
 * The index that commit hooks see. As with `git commit --all` it is their own, and `git` is in
 * their sandbox with GIT_INDEX_FILE set.
 */
#pragma once

#include "agentd/session/apply/change.h"

/*
 * Stages the commit's changes. `held` gets, sorted, those paths and every other file or directory
 * that holds something which the index does not.
 */
int hook_index_fill(const struct git *git, const struct changes *changes, struct strings *held,
                    struct error *error);

/*
 * Takes back what the hooks wrote and did not stage, which git would not commit, and adds the paths
 * to `undone`. Ignored files stay, and so does everything at and below `held`.
 */
int hook_index_undo_unstaged(const struct git *git, const struct strings *held,
                             struct strings *undone, struct error *error);
