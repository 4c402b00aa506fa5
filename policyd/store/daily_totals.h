/*
 * Totals for each UTC day, so that an overview reads as much at a million seals as at a thousand.
 * They are folded from seal_facts and seal_denials after the seals are stored, never while a device
 * waits. A day is the number of days from the epoch to a session's start.
 */
#pragma once

#include "policyd/store/database.h"

enum { ROLLUP_MAX_DAYS = 90 }; /* In one question. */

/* Folds in a bounded batch of new seals, if there are any. Any replica may, at any time. */
int store_roll_up(struct database *database, struct error *error);

/* How many seals have yet to be folded in. */
int store_rollup_backlog(struct database *database, int64_t *backlog, struct error *error);

/*
 * [{day, currency, sessions, refusing, cost_micros}] by day. The currency is "" for no known cost.
 */
int store_daily_sessions(struct database *database, int64_t first_day, int64_t last_day,
                         cJSON **rows, struct error *error);

/*
 * [{action, sessions}] for the ten actions refused in the most sessions. The counts are exact.
 * Agents choose the names, so only an action that was among some day's leaders is considered.
 */
int store_most_refused(struct database *database, int64_t first_day, int64_t last_day, cJSON **rows,
                       struct error *error);
