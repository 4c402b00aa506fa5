/* DSSE envelopes in JSON: a payload, its type, and signatures over both. */
#pragma once

#include "common/base/json.h"
#include "common/crypto/key.h"

enum { DSSE_MAX_SIGNATURES = 8 };

struct dsse_signature {
    char *key_id; /* An unsigned hint; "" if there is none. */
    struct buffer bytes;
    cJSON *card; /* What a card's signature says of its key, unchecked; otherwise NULL. */
};

struct dsse {
    char *type;
    struct buffer payload;
    struct dsse_signature signatures[DSSE_MAX_SIGNATURES];
    size_t signature_count;
};

#define AUTO_DSSE CLEANUP(dsse_finish)

/* Starts an envelope with no signature. */
void dsse_init(struct dsse *envelope, const char *type, const char *payload, size_t length);

/* Adds a signature. */
int dsse_sign(struct dsse *envelope, const struct signer *signer, struct error *error);

/* Appends the envelope as one line, with a newline. */
void dsse_write(const struct dsse *envelope, struct buffer *out);

/* Reads an envelope and verifies nothing. Callers bound the length. */
int dsse_parse(const char *text, size_t length, struct dsse *envelope, struct error *error);

/* Whether any signature is a good one by `key`, whatever its hint says. */
bool dsse_verify(const struct dsse *envelope, const struct public_key *key);

bool dsse_verify_one(const struct dsse *envelope, const struct dsse_signature *signature,
                     const struct public_key *key);

/* Whether any signature claims to be by `key`. Good only for explaining a failure. */
bool dsse_names_key(const struct dsse *envelope, const struct public_key *key);

void dsse_finish(struct dsse *envelope);
