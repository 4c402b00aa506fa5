/*
 * A log travels, and is stored, as pieces of PIECE_SIZE bytes, of which only the last may be
 * shorter. Each is one Zstandard frame in base64, so it unpacks alone and in bounded memory.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

#include <stdint.h>

enum {
    PIECE_SIZE = 1 << 20,
    PIECE_BODY_LIMIT =
        PIECE_SIZE * 3 / 2, /* Of a request: room for a piece that will not shrink. */
    PIECE_MAX_COUNT = 4096,
};

#define PIECE_LOG_LIMIT ((int64_t)PIECE_MAX_COUNT * PIECE_SIZE)

/* The length of piece `number`, from 0, of a log of `size` bytes; 0 beyond its end. */
size_t piece_length(int64_t size, int64_t number);

NEVER_NULL char *piece_pack(const char *bytes, size_t length);

/* Appends the piece, which must unpack to just `length` bytes. It never makes more than that. */
int piece_unpack(const char *packed, size_t length, struct buffer *out, struct error *error);
