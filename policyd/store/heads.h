/* Signed heads. None ever replaces another, so two histories of a session are both kept. */
#pragma once

#include "common/evidence/head.h"
#include "policyd/store/database.h"

/* Gives its `number`, or 0 if it was already there. Call it in a transaction. */
int store_add_head(struct database *database, const struct head *head, const char *envelope,
                   int64_t *number, struct error *error);

/* [{number, events, head, envelope}] for the first heads of a session, in order of `events`. */
int store_heads_of_session(struct database *database, const char *device, const char *session,
                           int64_t limit, cJSON **heads, struct error *error);
