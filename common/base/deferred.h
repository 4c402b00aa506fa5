/*
 * Shared libraries that are loaded at their first use, and not as the program starts.
 *
 * A header of ours includes the library's, and defines the name of each function that we use as
 * DEFERRED. Callers include ours instead, and the linker then has no need of the library.
 */
#pragma once

#include "common/base/memory.h"

typedef void deferred_function(void);

/* Ends the process, as the dynamic linker would have, if the library or the function is missing. */
NEVER_NULL deferred_function *deferred_find(const char *library, const char *name,
                                            deferred_function *_Atomic *cache);

/* The library's own function of this name. */
#define DEFERRED(library, name)                                    \
    __extension__({                                                \
        static deferred_function *_Atomic cache;                   \
        (__typeof__(name) *)deferred_find(library, #name, &cache); \
    })
