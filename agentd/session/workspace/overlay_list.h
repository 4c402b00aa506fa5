/*
 * Showing ignored directories that are too large to copy. The upper layer of each is its own
 * directory in the copy, so what a session writes there is a change like any other.
 */
#pragma once

#include "agentd/session/workspace/project_scan.h"
#include "agentd/session/workspace/record.h"
#include "sandbox/plan.h"

/* `{0}` shows nothing. Paths are relative to the project's root. */
struct overlay_list {
    struct strings directories;
    struct strings hidden;    /* Within those. */
    struct strings stand_ins; /* For each hidden path: its text, or "". */
};

/* Lists the record's overlays, and what today's scan hides in them. */
void overlay_list_take(struct overlay_list *list, const struct record *record,
                       const struct store *store, const struct project_scan *scan);

/* Comes after the copy itself in a plan. */
void overlay_list_add_to_plan(const struct overlay_list *list, const struct record *record,
                              const struct store *store, struct sandbox_plan *plan);

void overlay_list_finish(struct overlay_list *list);
