/*
 * The hash chain of a session log. Each line opens {"seq":N,"prev":"HEX", where N counts from 0 and
 * HEX is the SHA-256 of the previous line without its newline, or 64 zeros on the first.
 */
#pragma once

#include "common/base/json.h"
#include "common/crypto/digest.h"

enum {
    CHAIN_LINE_LIMIT = 16 << 20, /* In bytes, with the newline. */
    CHAIN_OPENING_SIZE = 112,
};

/* Where a chain has got to. */
struct chain {
    int64_t count;
    char head[SHA256_HEX_SIZE]; /* The hash of the last line. */
};

/* The chain of an empty log. */
void chain_init(struct chain *chain);

/* Writes the text that the next line must open with, and returns its length. */
size_t chain_opening(const struct chain *chain, char opening[CHAIN_OPENING_SIZE]);

/* Whether the text opens so. */
bool chain_admits(const struct chain *chain, const char *text, size_t length);

/* Counts a line that has been read, whose bytes `hash` holds. */
void chain_advance(struct chain *chain, struct sha256_stream *hash);

/*
 * Makes `line` the next line, with its newline, and advances the chain. `event` is an object with a
 * string "type"; one that sets "seq", "prev" or "ts", or that would not read back, is refused.
 */
int chain_extend(struct chain *chain, const cJSON *event, const char *time, struct buffer *line,
                 struct error *error);
