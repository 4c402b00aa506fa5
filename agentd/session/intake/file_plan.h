/*
 * Deciding each file of a lasting copy by the two manifests, where git has not. The side that
 * changed a file wins.
 *
 * An ignored file never conflicts: the workspace keeps its own. A build or dependency directory
 * comes as a whole or not at all, and only while the workspace has changed nothing in it.
 */
#pragma once

#include "agentd/session/intake/decisions.h"
#include "agentd/session/intake/sides.h"

enum file_action {
    FILE_AGREED, /* The workspace has what the developer has. */
    FILE_OWN,    /* It keeps its own, which is work against the new baseline. */
    FILE_PASSED, /* It keeps its own, and the old baseline. */
    FILE_TAKE,
    FILE_DECIDED, /* As the decision says. */
};

/* One path. Any of the pointers but the first may be NULL. */
struct planned_file {
    const char *path;
    const struct manifest_entry *before;
    const struct manifest_entry *ours;
    const struct manifest_entry *theirs;
    const struct decision *decision;
    bool is_ours_changed;
    bool is_theirs_changed;
    bool is_ignored;
    bool is_in_git;
    bool is_output; /* Of a build, as opposed to a dependency or a setting. */
    enum file_action action;
};

struct file_plan {
    const struct sides *sides;
    struct decisions *decisions;
    struct strings paths;       /* Sorted. */
    struct planned_file *items; /* One for each. */
    struct strings built_in;    /* Directories in which the workspace wrote ignored files. */
    struct strings *passed_over;
    bool takes_ignored;

    /* The build or dependency directory that the last item lay in. */
    char *unit;
    bool is_unit_changed;
    bool is_unit_output;
};

#define AUTO_FILE_PLAN CLEANUP(file_plan_release)

/*
 * Borrows both arguments, and may add conflicts. `passed_over` gains the ignored files and
 * directories that the developer changed in vain. It writes nothing.
 */
NEVER_NULL struct file_plan *file_plan_create(const struct sides *sides,
                                              struct decisions *decisions,
                                              struct strings *passed_over);

/* Whether the plan puts a file at the item's path, or takes away the one that is there. */
bool planned_file_writes(const struct planned_file *item);
bool planned_file_removes(const struct planned_file *item);

/* Whether a directory can be made at the item's path. */
bool file_plan_has_room(const struct file_plan *plan, const struct planned_file *item);

void file_plan_release(struct file_plan **held);
