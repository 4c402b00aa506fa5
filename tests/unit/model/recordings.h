/* Streams as servers are known to send them, and what each must come to. */
#pragma once

#include "agentd/session/model/reply.h"

/* Both strings have single quotes for double ones. See `describe` for the form of `expected`. */
struct recording {
    const char *name;
    enum protocol protocol;
    const char *bytes;
    const char *expected;
};

/* Ends with a NULL name. */
extern const struct recording recordings[];
