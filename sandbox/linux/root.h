/* The sandbox's file tree. It starts empty and gains only what the plan lists, /dev and /proc. */
#pragma once

#include "sandbox/linux/overlay.h"

/* Builds the tree and moves into it. Afterwards no mount of the host is left in the namespace. */
int root_enter(const struct sandbox_plan *plan, const struct source *sources,
               struct overlays *overlays, struct error *error);

/* In a call's own mount namespace: covers /proc with one for the call's own processes. */
int root_mount_proc(struct error *error);

/* The same for /dev/pts. */
int root_mount_terminals(struct error *error);

/*
 * There too: makes empty files, named from 1 up, that no other call can see. Opens each to write.
 */
int root_mount_private(int *files, int count, struct error *error);
