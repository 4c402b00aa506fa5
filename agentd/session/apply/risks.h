/* The changed files that a person should read with most care. */
#pragma once

#include "agentd/session/apply/views.h"

/*
 * Adds a line for each file that runs outside the sandbox, or whose contents a diff does not show.
 * Each reason has its own share of the lines, so that a flood of one kind cannot bury another. The
 * lines hold the session's own bytes.
 */
int risks_list(const struct views *views, struct strings *lines, struct error *error);
