/* What a landing would do to one worktree's files and index. Planning writes only to a quarantine.
 */
#pragma once

#include "agentd/session/apply/index_edit.h"
#include "agentd/session/apply/overwrite_check.h"
#include "agentd/session/apply/real_git.h"
#include "agentd/session/apply/work.h"

/* Trees and commits are NULL where there are none. */
struct checkout_request {
    const struct work *work;
    const char *quarantine;
    const char *directory;
    const struct real_git *real; /* NULL without git, and then nothing is merged. */
    const char *tip_before;      /* What HEAD is, and will be. Both NULL if it stays. */
    const char *tip_after;
    const char *files_before; /* These four are as in struct land_repository. */
    const char *files_after;
    const char *staged;
    bool concludes;
};

struct checkout {
    struct checkout_request request;
    struct git git; /* On the quarantine, with the worktree's files. */
    struct index_list index;
    struct index_list outside; /* New files that a sparse checkout leaves out. */
    struct changes files;      /* Each file as it is, and as it will be. */
    struct strings marks;      /* Of each of those; "" if it is absent. */
    struct strings conflicts;  /* Paths whose file or index entry cannot take the change. Sorted. */
    cJSON *index_edits;
    struct strings merged; /* The ids of index entries that no tip holds. */
};

#define AUTO_CHECKOUT CLEANUP(checkout_finish)

int checkout_plan(const struct checkout_request *request, struct checkout *checkout,
                  struct error *error);

/* Adds the edits, with `prefix` before each path. `source` is for checkout_write to fill. */
void checkout_add_edits(const struct checkout *checkout, const char *prefix, const char *source,
                        struct edits *edits);

/* Writes the new files below an empty directory, as the developer's git would check them out. */
int checkout_write(const struct checkout *checkout, const char *directory, struct error *error);

/* Makes a tree of just the files concerned as they are, and one as they will be. */
int checkout_trees(const struct checkout *checkout, char present[GIT_ID_SIZE],
                   char target[GIT_ID_SIZE], struct error *error);

void checkout_finish(struct checkout *checkout);
