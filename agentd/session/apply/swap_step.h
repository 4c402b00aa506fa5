/* One step of a swap. None follows a link in the project, or replaces anything. */
#pragma once

#include "agentd/session/apply/overwrite_check.h"

/* Journals hold these numbers. */
enum swap_action {
    SWAP_TAKE = 1, /* Moves what is at `path` to `aside`. */
    SWAP_PUT = 2,  /* Moves `aside` to `path`. */
    SWAP_MAKE_DIRECTORY = 3,
    SWAP_PRUNE = 4, /* These two only tell swap_clean which empty directories go. */
    SWAP_KEEP_DIRECTORY = 5,
};

struct swap_step {
    enum swap_action action;
    char *top;
    char *path;
    char *aside;             /* A name of its own in a side directory. */
    char *mark;              /* Of the file that it moves; "" for a directory with no file in it. */
    const struct edit *edit; /* For staging a SWAP_PUT. */
};

/* Each does one step's share of its namesake in swap.h. */
int swap_step_stage(struct swap_step *step, struct error *error);
int swap_step_run(const struct swap_step *step, struct error *error);
int swap_step_undo(const struct swap_step *step, struct strings *edited, struct error *error);
