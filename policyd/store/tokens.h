/* API tokens. Only their SHA-256 is stored. */
#pragma once

#include "policyd/store/database.h"

int store_add_token(struct database *database, const char *sha256, const char *name,
                    const char *role, struct error *error);

/* {name, role}, or NULL. */
int store_find_token(struct database *database, const char *sha256, cJSON **token,
                     struct error *error);
