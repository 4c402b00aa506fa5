/*
 * Signed documents as TUF lays them out: {"signed": {"_type": ...}, "signatures": [{keyid, sig}]},
 * with signatures over the canonical JSON of "signed". Enrolment certificates use the same form.
 */
#pragma once

#include "common/base/json.h"
#include "common/crypto/key.h"

enum { TUF_MAX_SIGNATURES = 32 };

/* A TUF key object, and its id: the SHA-256 of that object. */
NEVER_NULL cJSON *tuf_key_json(const struct public_key *key);
void tuf_key_id(const struct public_key *key, char id[SHA256_HEX_SIZE]);
int tuf_key_parse(const cJSON *object, struct public_key *key, struct error *error);

/* Takes `body`, and returns a document that holds it and has no signature. */
NEVER_NULL cJSON *tuf_document_create(cJSON *body);

/* Adds a signature, in place of any under the same key id. */
int tuf_document_sign(cJSON *document, const struct signer *signer, struct error *error);

/* Checks the layout and the "_type", and gives the signed part. Verifies no signature. */
int tuf_document_body(const cJSON *document, const char *type, const cJSON **body,
                      struct error *error);

/* Whether the document has a good signature by `key` under `key_id`, or if NULL, its usual id. */
bool tuf_document_is_signed_by(const cJSON *document, const struct public_key *key,
                               const char *key_id);

/* The SHA-256 of what is signed, which neither layout nor a further signature changes. */
int tuf_document_digest(const cJSON *document, char digest[SHA256_HEX_SIZE], struct error *error);

/* A time in a document, as RFC 3339 in whole seconds. */
void tuf_set_time(cJSON *body, const char *key, int64_t time_ms);
int tuf_need_time(const cJSON *body, const char *key, int64_t *time_ms, struct error *error);
