/* Reading a graph from the quarantine. The real repository says which commits are known. */
#pragma once

#include "agentd/session/apply/graph.h"

/*
 * Adds a node for each of the `tips` and for their ancestors, as far as the first known ones. One
 * of `optional` is left out if it would bring more commits than those.
 */
int graph_load(struct graph *graph, const struct strings *tips, const struct strings *optional,
               struct error *error);
