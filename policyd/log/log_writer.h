/*
 * Appends to the server's Merkle log. A handler stores its record and then calls this in the same
 * transaction, so the record and its entry are durable together.
 */
#pragma once

#include "common/tlog/receipt.h"
#include "policyd/store/database.h"

/* Appends an entry for each record that has none, of the kinds up to `last`, in that order. */
int log_writer_catch_up(struct database *database, enum entry_kind last, struct error *error);
