/* Copying a whole fleet from one database to another, of either engine. */
#pragma once

#include "policyd/store/database.h"

/*
 * Copies one instant of `source`, which may be in use, into `target`, which must hold no fleet. It
 * is all or nothing. `rows` gets the number copied.
 */
int store_copy(struct database *source, struct database *target, int64_t *rows,
               struct error *error);
