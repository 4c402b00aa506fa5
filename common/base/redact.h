/*
 * Takes known secrets out of text. Each byte of a tool's secret becomes '*', so that lengths and
 * offsets hold. A provider's key becomes "[key]". An encoded copy of either is not recognised.
 * Wherever `secrets` or `key` is NULL, there is none. Nothing here does I/O.
 */
#pragma once

#include "common/base/json.h"

/* For bytes that arrive in pieces. Set `secrets` or `key`, and zero the rest. */
struct redactor {
    const struct strings *secrets;
    const char *key;
    struct buffer held; /* An ending that could be the start of a secret, as it arrived. */
    size_t replaced;    /* How much of `held` belongs to a secret that has been replaced. */
};

/* Appends what can be shown so far. */
void redactor_add(struct redactor *redactor, const char *bytes, size_t length, struct buffer *out);

/* Appends the rest. The redactor can then be used again, and holds no memory. */
void redactor_flush(struct redactor *redactor, struct buffer *out);

void redact_bytes(const struct strings *secrets, char *bytes, size_t length);

/* Every string value, at any depth. */
void redact_json(const struct strings *secrets, cJSON *value);

/* Replaces `*text`, a heap string or NULL, with one that lacks the key. */
void redact_key(char **text, const char *key);

/* Every string at any depth, the names of members too. */
void redact_key_in_json(cJSON *value, const char *key);
