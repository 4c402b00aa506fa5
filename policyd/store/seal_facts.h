/*
 * What lists and totals need of each seal, in narrow tables of their own: seal_facts, and
 * seal_denials with a row for each refused action. Both are derived from the envelopes.
 */
#pragma once

#include "common/evidence/seal.h"
#include "policyd/store/database.h"

enum { FACTS_DAY_MS = 24 * 60 * 60 * 1000 };

/* Call it once for each new seal, in the transaction that gives the seal its number. */
int store_add_facts(struct database *database, int64_t number, const struct seal *seal,
                    struct error *error);
