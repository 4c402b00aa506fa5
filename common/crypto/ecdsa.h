/*
 * The two forms of a P-256 signature: DER, and r and s side by side as cards and RFC 9421 have it.
 */
#pragma once

#include "common/base/buffer.h"

enum { ECDSA_RAW_SIZE = 64 };

/* Each appends the other form, or returns false for malformed input. */
bool ecdsa_raw_to_der(const void *raw, size_t length, struct buffer *der);
bool ecdsa_der_to_raw(const void *der, size_t length, struct buffer *raw);
