/*
 * Secrets that stand in for a token in the console: one-time links and cookies. Only their SHA-256
 * is stored. A pass has no rights of its own, so it ends when its token does.
 */
#pragma once

#include "policyd/store/database.h"

#define PASS_LINK "link"
#define PASS_COOKIE "cookie"

enum { MAX_PASSES = 1000 }; /* Of each kind, for one token. */

/* Also forgets expired passes, and the oldest beyond the limit. Call it in a transaction. */
int store_add_pass(struct database *database, const char *kind, const char *secret,
                   const char *token_name, int64_t expires_ms, struct error *error);

/* The row of an unexpired pass's token, as store_find_token gives it, or NULL. */
int store_token_of_pass(struct database *database, const char *kind, const char *secret,
                        cJSON **token, struct error *error);

int store_remove_pass(struct database *database, const char *secret, struct error *error);
