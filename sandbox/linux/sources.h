/* The host's side of a plan, taken hold of while the host's files can still be reached. */
#pragma once

#include "sandbox/sandbox.h"

/* Detached mounts for one entry of a plan; -1 where it has none. */
struct source {
    int tree;
    int scratch;
};

/* One for each entry, all still -1. */
NEVER_NULL struct source *sources_create(const struct sandbox_plan *plan);

/*
 * For root, before it enters any namespace: takes what it can with its full rights, and maps the
 * owner of each overlay's source to `identity`. What this leaves, sources_open takes or reports.
 */
void sources_open_as_root(const struct sandbox_plan *plan, struct sandbox_identity identity,
                          struct source *sources);

/* Takes the rest, from inside the new mount namespace. */
int sources_open(const struct sandbox_plan *plan, struct source *sources, struct error *error);

void sources_destroy(const struct sandbox_plan *plan, struct source *sources);
