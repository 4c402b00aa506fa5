/*
 * The statement that a seal signs, computed from the log's events and nothing else. It takes only
 * named fields, so no prompt, code or argument reaches it, and it always fits within SEAL_LIMIT:
 * what a full list has no room for is counted under "omitted".
 */
#pragma once

#include "common/evidence/chain.h"

struct summary;

#define AUTO_SUMMARY CLEANUP(summary_release)

NEVER_NULL struct summary *summary_create(void);

/* Folds in the next event, logged at `time`. Unknown types and fields are ignored. */
void summary_add(struct summary *summary, const cJSON *event, const char *time);

/* The in-toto statement for a log that has reached `chain`. */
NEVER_NULL cJSON *summary_statement(const struct summary *summary, const struct chain *chain);

/* Frees `*summary` and sets it to NULL. */
void summary_release(struct summary **summary);
