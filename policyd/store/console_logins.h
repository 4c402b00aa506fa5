/*
 * Secrets that stand in for a token in the console: one-time links and cookies. Only their SHA-256
 * is stored. A login has no rights of its own, so it ends when its token does.
 */
#pragma once

#include "policyd/store/database.h"

#define LOGIN_LINK "link"
#define LOGIN_COOKIE "cookie"

enum { MAX_LOGINS = 1000 }; /* Of each kind, for one token. */

/* Also forgets expired logins, and the oldest beyond the limit. Call it in a transaction. */
int store_add_login(struct database *database, const char *kind, const char *secret,
                    const char *token_name, int64_t expires_ms, struct error *error);

/* The row of an unexpired login's token, as store_find_token gives it, or NULL. */
int store_token_of_login(struct database *database, const char *kind, const char *secret,
                         cJSON **token, struct error *error);

int store_remove_login(struct database *database, const char *secret, struct error *error);
