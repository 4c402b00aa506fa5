/* Finding seals by what a commit shows: its id, its patch id, or the session that it claims. */
#pragma once

#include "common/evidence/seal.h"
#include "policyd/store/database.h"

enum { REFERENCE_MAX_SEALS = 8 };

/* Call it in the transaction that gives the seal its number. */
int store_add_patches(struct database *database, int64_t number, const struct seal *seal,
                      struct error *error);

/* The earliest seals that have a reference, as [{number, session, sha256}]. */
int store_seals_of_reference(struct database *database, const char *reference, cJSON **seals,
                             struct error *error);
