/*
 * Blotting known secrets out of text. Each byte of a secret becomes '*', so lengths and offsets
 * hold. A NULL list has no secrets. An encoded copy of one is not recognised. No I/O.
 */
#pragma once

#include "common/base/json.h"

void redact_bytes(const struct strings *secrets, char *bytes, size_t length);

/* Every string value, at any depth. */
void redact_json(const struct strings *secrets, cJSON *value);

/* For bytes that arrive in pieces. Set `secrets` and zero the rest. */
struct redactor {
    const struct strings *secrets;
    struct buffer held; /* An ending that could be the start of a secret, as it arrived. */
    size_t blotted;     /* How much of `held` belongs to a secret already. */
};

/* Appends what can be shown so far. */
void redactor_add(struct redactor *redactor, const char *bytes, size_t length, struct buffer *out);

/* Appends the rest. The redactor can then be used again, and holds no memory. */
void redactor_flush(struct redactor *redactor, struct buffer *out);
