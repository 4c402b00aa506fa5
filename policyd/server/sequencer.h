/*
 * Appends to the log an entry for whatever the store holds that has none. A handler calls it in the
 * transaction of its act, so the two are durable together.
 */
#pragma once

#include "common/tlog/receipt.h"
#include "policyd/store/database.h"

/* Logs everything of the kinds up to `last`. Call it in a transaction. */
int sequencer_catch_up(struct database *database, enum entry_kind last, struct error *error);
