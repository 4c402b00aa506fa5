/* API tokens. Only their SHA-256 is stored, and a name is never used twice. */
#pragma once

#include "policyd/store/database.h"

/* Call it in a transaction. An `expires_ms` of 0 is never. */
int store_add_token(struct database *database, const char *sha256, const char *name,
                    const char *role, int64_t expires_ms, struct error *error);

/* Each gives {sha256, name, role, expires_ms, revoked_ms}, or NULL. */
int store_find_token(struct database *database, const char *sha256, cJSON **token,
                     struct error *error);
int store_token_by_name(struct database *database, const char *name, cJSON **token,
                        struct error *error);

/* Whether a token of this role, other than the one named, is neither revoked nor due to expire. */
int store_has_lasting_token(struct database *database, const char *role, const char *besides,
                            bool *found, struct error *error);

/* [{name, expires_ms}] for the first few in force that expire between these times. */
int store_expiring_tokens(struct database *database, int64_t after_ms, int64_t before_ms,
                          cJSON **tokens, struct error *error);

int store_revoke_token(struct database *database, const char *name, struct error *error);

/* The rows whose `number` is above `after`, in that order, without digests. */
int store_list_tokens(struct database *database, int64_t after, int64_t limit, cJSON **tokens,
                      struct error *error);
