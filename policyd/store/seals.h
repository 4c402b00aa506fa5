/*
 * Seals, keyed by their device and their own digest. None ever replaces another, so two that claim
 * one session or commit are both kept, in order of arrival.
 */
#pragma once

#include "common/evidence/seal.h"
#include "policyd/store/database.h"

/* Gives its `number`. Adding it again only adds signatures. Call it in a transaction. */
int store_add_seal(struct database *database, const struct seal *seal, const char *envelope,
                   int64_t *number, struct error *error);

/*
 * The seals above `after` that were received from `since_ms` on, as [{number, session, device,
 * owner, group_names, received_ms, envelope}]. The groups are those that the device is in now.
 */
int store_list_envelopes(struct database *database, int64_t since_ms, int64_t after, int64_t limit,
                         cJSON **seals, struct error *error);

/*
 * The earliest seals of a session, or of commits that start with a prefix, as [{number, session,
 * device, sha256}] with the `commit_id` for the latter. Unless NULL, `digest` picks one seal.
 */
int store_seals_of_session(struct database *database, const char *session, const char *digest,
                           cJSON **seals, struct error *error);
int store_seals_of_commit(struct database *database, const char *prefix, const char *digest,
                          cJSON **seals, struct error *error);

/* Each gives {number, envelope}, or NULL. */
int store_seal_by_number(struct database *database, int64_t number, cJSON **seal,
                         struct error *error);
int store_seal_by_head(struct database *database, const char *device, const char *session,
                       const char *head, cJSON **seal, struct error *error);
