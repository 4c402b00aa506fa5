/*
 * Deciding each file of a lasting copy by the two manifests, where git has not, and staging the
 * result with its manifest. The side that changed a file wins.
 *
 * An ignored file never conflicts: the workspace keeps its own. A build or dependency directory
 * comes as a whole or not at all, and only while the workspace has changed nothing in it.
 */
#pragma once

#include "agentd/session/intake/decisions.h"
#include "agentd/session/intake/sides.h"
#include "agentd/session/workspace/intake_journal.h"

struct file_plan;

#define AUTO_FILE_PLAN CLEANUP(file_plan_release)

/*
 * Borrows both arguments, and may add conflicts. `passed_over` gains the ignored files and
 * directories that the developer changed in vain. It writes nothing.
 */
NEVER_NULL struct file_plan *file_plan_create(const struct sides *sides,
                                              struct decisions *decisions,
                                              struct strings *passed_over);

/* Adds the steps, and counts the files outside git's directories that they write or remove. */
int file_plan_stage(const struct file_plan *plan, const char *workbench,
                    struct intake_journal *journal, size_t *count, struct error *error);

void file_plan_release(struct file_plan **plan);
