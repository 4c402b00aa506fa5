/*
 * Changing the real project, all or nothing: refs in any number of repositories, the index and
 * working files of every worktree that has a moved branch checked out, and other working files.
 *
 *     land_check    before anyone is asked
 *     land_lock     after the yes
 *     land_check    again, and then the commits can be signed and logged
 *     land_apply
 */
#pragma once

#include "agentd/session/apply/overwrite_check.h"
#include "agentd/session/apply/work.h"
#include "agentd/session/gate/gate.h"

struct land_move {
    char *name;               /* In full. "HEAD" moves a detached HEAD, as in a submodule. */
    char before[GIT_ID_SIZE]; /* What it must hold now; "" if it must not exist. */
    char after[GIT_ID_SIZE];  /* "" deletes it. For land_check, a commit's tree will do. */
};

struct land_repository {
    char *prefix;     /* From the project's root; "" for the project's own repository. */
    char *quarantine; /* The private git directory that has the new objects. */
    struct land_move *moves;
    size_t move_count;

    /*
     * Two trees, or both "". The change between them is merged into the working files at `prefix`,
     * edited or not, and whether or not a ref moves. Without them, and in other worktrees, the
     * files follow their branch as with `git checkout`: each must hold the old or the new version.
     */
    char files_before[GIT_ID_SIZE];
    char files_after[GIT_ID_SIZE];

    /* The tree of the index that the session was given, or "". The new tip may supersede that. */
    char staged[GIT_ID_SIZE];

    /*
     * If set, the new tip ends the merge, rebase, cherry-pick or revert that the developer had
     * under way at `prefix` when the session began, with HEAD at this commit. After a rebase, HEAD
     * is on the rebased branch again. It needs the two trees above.
     */
    char concludes[GIT_ID_SIZE];
};

/* `{0}` but for `approved` is empty. */
struct land_plan {
    const char *approved; /* The object of the permits. */
    struct land_repository **repositories;
    size_t count;
    const struct edits *included; /* What --include takes, or NULL. */
};

#define AUTO_LAND_PLAN CLEANUP(land_plan_finish)

/* Finds or adds a repository. A project without git has one, with trees and no moves. */
NEVER_NULL struct land_repository *land_plan_repository(struct land_plan *plan, const char *prefix,
                                                        const char *quarantine);
void land_add_move(struct land_repository *repository, const char *name, const char *before,
                   const char *after);
void land_plan_finish(struct land_plan *plan);

/*
 * Only reads. Fails with ERROR_MOVED if a ref is not where the plan expects it, and with
 * ERROR_IN_THE_WAY and a phrase such as "your uncommitted a.c would be overwritten".
 */
int land_check(const struct work *work, const struct land_plan *plan, struct error *error);

/*
 * Waits for other applies to the repository, in any worktree, and settles one that was cut off.
 * Returns a descriptor that holds the lock. Ask nobody anything while it is open.
 */
int land_lock(const struct work *work, struct client_link *clients, struct error *error);

struct land_permits {
    const struct permit *apply;
    const struct permit *integrate; /* With git, for anything but refs under refs/chock. */
    int lock;
    struct client_link *clients; /* Hears of anything that is left for the developer to do. */
};

/*
 * Does all of the plan. Fails as land_check does, or for one of git's lock files or a fault, and
 * then the project is as it was. ERROR_HALF_DONE says that not even that could be done yet.
 */
int land_apply(const struct land_permits *permits, const struct work *work,
               const struct land_plan *plan, struct error *error);
