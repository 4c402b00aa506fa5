/* Single named values that every replica of a server must agree on. */
#pragma once

#include "policyd/store/database.h"

/* Gives a heap string, or NULL if it was never set. */
int store_get_setting(struct database *database, const char *name, char **value,
                      struct error *error);

int store_set_setting(struct database *database, const char *name, const char *value,
                      struct error *error);
