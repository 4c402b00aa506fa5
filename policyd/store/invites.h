/* The public halves of invites. */
#pragma once

#include "common/tuf/enrolment.h"
#include "policyd/store/database.h"

/* Call it in a transaction. `digest` is that of tuf_document_digest. */
int store_add_invite(struct database *database, const struct invite *invite, const char *digest,
                     const cJSON *document, const char *creator, struct error *error);

/* {sha256, used, revoked_ms}, or NULL. */
int store_find_invite(struct database *database, const char *id, cJSON **invite,
                      struct error *error);

int store_revoke_invite(struct database *database, const char *id, struct error *error);

/* The rows whose `number` is above `after`, in that order, each with `used`. */
int store_list_invites(struct database *database, int64_t after, int64_t limit, cJSON **invites,
                       struct error *error);
