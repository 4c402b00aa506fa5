/*
 * Editing working files by renames that can be taken back. New files are first written whole to a
 * side directory on the same file system, and old ones are moved there, not removed. What the side
 * directory holds therefore says how far the swap got, even after a power cut.
 */
#pragma once

#include "agentd/session/apply/overwrite_check.h"
#include "common/base/json.h"

struct swap_step;

/* `{0}` is empty. */
struct swap {
    struct swap_step *steps;
    size_t count;
    struct strings sides;
};

/* Adds the steps for edits that overwrite_check has passed. It writes nothing. */
int swap_plan(struct swap *swap, const struct edits *edits, struct error *error);

/* Fills the side directories. The edits and their sources must still exist. */
int swap_stage(struct swap *swap, struct error *error);

/* Makes the renames, durably. It stops at a file that has changed since the edits were planned. */
int swap_run(const struct swap *swap, struct error *error);

/*
 * Takes back whatever swap_run did, and can be repeated. A file that has been edited since stays,
 * with its original beside it as NAME.before-chock, and is added to `edited`.
 */
int swap_undo(const struct swap *swap, struct strings *edited, struct error *error);

/* Removes the side directories, and if the swap stands, the directories that it emptied. */
int swap_clean(const struct swap *swap, bool stands, struct error *error);

/* What swap_undo and swap_clean need. */
NEVER_NULL cJSON *swap_to_json(const struct swap *swap);
int swap_from_json(const cJSON *json, struct swap *swap, struct error *error);

void swap_finish(struct swap *swap);
