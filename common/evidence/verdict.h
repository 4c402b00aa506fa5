/* What is wrong with a log or its seal, if anything. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

enum verdict_kind {
    VERDICT_UNCHECKED, /* So that a zeroed verdict is no pass. */
    VERDICT_INTACT,
    VERDICT_EDITED,
    VERDICT_TRUNCATED,
    VERDICT_EXTENDED,
    VERDICT_TORN,
    VERDICT_UNSEALED,
    VERDICT_MALFORMED_SEAL,
    VERDICT_BAD_SIGNATURE,
    VERDICT_UNTRUSTED_KEY,
    VERDICT_WRONG_SESSION,
};

struct verdict {
    enum verdict_kind kind;
    int64_t line;        /* The first bad line, from 1; 0 if the fault is in none. */
    struct error reason; /* In words, unless the verdict is VERDICT_INTACT. */
};

void verdict_set(struct verdict *verdict, enum verdict_kind kind, int64_t line, const char *format,
                 ...) PRINTF_LIKE(4, 5);

/* The name in JSON output, such as "bad_signature". */
const char *verdict_name(enum verdict_kind kind);
