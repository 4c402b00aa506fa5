/* A merge, rebase, cherry-pick or revert that is under way in the developer's repository. */
#pragma once

#include "agentd/session/workspace/git.h"

struct operation_file {
    char *name; /* From the git directory. */
    struct buffer text;
};

/* `{0}` is none. */
struct operation {
    char *name; /* The command that goes on with it: merge, rebase, cherry-pick, revert or am. */
    struct strings commits;       /* Every commit that its state names. Sorted. */
    char *branch;                 /* The "refs/heads/NAME" that a rebase will move, or NULL. */
    bool has_patches;             /* Its state holds the contents of files. */
    struct operation_file *files; /* Its state. A baseline does not keep them. */
    size_t file_count;
};

/* `has_reftable` says that git keeps refs such as CHERRY_PICK_HEAD in a table, not in files. */
int operation_read(const struct git *git, const char *git_directory, bool has_reftable,
                   struct operation *operation, struct error *error);

/* Writes its state into a git directory of ours. */
int operation_write(const struct operation *operation, const char *git_directory,
                    struct error *error);

void operation_finish(struct operation *operation);
