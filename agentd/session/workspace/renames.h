/* Asking git which files were renamed. It tells that by likeness, so an edit on the way is no bar.
 */
#pragma once

#include "agentd/session/workspace/repository.h"

struct rename {
    char *from;
    char *to;
    char *commit; /* NULL if it is only staged. */
};

struct renames {
    struct rename *items;
    size_t count;
};

/* In each of these, `git` is ours and borrows the objects of `repository`. */
int renames_add_committed(const struct repository *repository, const struct git *git,
                          const struct strings *commits, struct renames *renames,
                          struct error *error);
int renames_add_staged(const struct repository *repository, const struct git *git,
                       struct renames *renames, struct error *error);

/* Adds the id of each version of a new file that took the old name after a committed rename. */
int renames_list_successors(const struct repository *repository, const struct git *git,
                            const struct rename *rename, struct strings *ids, struct error *error);

void renames_finish(struct renames *renames);
