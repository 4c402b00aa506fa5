/* One of the developer's git worktrees, as a landing sees it. */
#pragma once

#include "agentd/session/workspace/git.h"

struct real_git {
    struct git git; /* Runs no filter but git-lfs, and that offline. */
    char *git_directory;
    char *common_directory;
    struct strings filters; /* The others that the developer has, as "filter.NAME". */
};

#define AUTO_REAL_GIT CLEANUP(real_git_finish)

int real_git_open(struct real_git *real, const char *directory, struct error *error);

/* The git command that is under way, such as "rebase", or NULL. Sets when it last did anything. */
const char *real_git_operation(const struct real_git *real, int64_t *changed_ms);

/* The branch that a rebase under way will move, in full, or NULL. */
char *real_git_rebased_branch(const struct real_git *real);

/* Adds the directories of the repository's other worktrees. */
int real_git_list_others(const struct real_git *real, struct strings *directories,
                         struct error *error);

/*
 * Waits a moment for git's lock on the index or a ref to go, as an editor's soon does. If it
 * stays, the error names the file.
 */
int real_git_await(const struct real_git *real, const char *name, struct error *error);

/* Where git keeps its lock on the index or a ref. */
NEVER_NULL char *real_git_lock_path(const struct real_git *real, const char *name);

void real_git_finish(struct real_git *real);
