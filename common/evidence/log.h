/* Reading and verifying a session log, as a stream, in memory bounded by the line limit. */
#pragma once

#include "common/crypto/key.h"
#include "common/evidence/chain.h"
#include "common/evidence/verdict.h"

struct log_scan {
    /* Given. */
    const struct chain *sealed; /* Where the log must end; NULL if that is not known. */
    int (*visit)(void *context, const cJSON *event, struct error *error); /* May be NULL. */
    void *context;

    /* Found. */
    struct chain chain;     /* Of the lines before any fault. */
    int64_t length;         /* Their size in bytes. */
    struct verdict verdict; /* Intact, edited, torn, or with `sealed`, truncated or extended. */
};

/*
 * Follows the chain from the descriptor's position to the end or the first fault. Lines are parsed
 * only for a visitor, which sees each before the next vouches for it. A fault is a result, not an
 * error.
 */
int log_scan(int fd, struct log_scan *scan, struct error *error);

/* Reads the first event alone, and checks no hash. */
int log_first_event(int fd, cJSON **event, struct error *error);

struct log_seal {
    const char *session;  /* Whose log this should be. */
    const char *envelope; /* NULL if there is no seal. */
    size_t envelope_length;
    const struct public_key *trusted; /* NULL if no key is trusted. */

    /* As in struct log_scan. Believe what it saw only after VERDICT_INTACT. */
    int (*visit)(void *context, const cJSON *event, struct error *error);
    void *context;
};

/* Judges a log against its seal. Only VERDICT_INTACT is a pass; -1 means that reading failed. */
int log_verify(int fd, const struct log_seal *seal, struct verdict *verdict, struct error *error);
