/*
 * Landlock and seccomp for a trusted process that reads untrusted input, such as the holder of a
 * key. There are no namespaces here, and this is no place to run an agent's command.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/strings.h"

#include <sys/types.h>

struct self_limits {
    const struct strings *writable; /* The only directories where it may write. */
    bool network; /* Sockets, threads, and the files that name lookup and TLS read. */
    pid_t child;  /* The only process that it may signal, or 0. */
};

/*
 * Confines this process for good. It can then start no process or program, and beyond the above it
 * reads only the system's libraries and /etc. Call it before starting any thread.
 *
 * A layer that the kernel does not offer is left out. No sandbox can be made on such a machine
 * either, and this process must still be able to say so. Any other failure is an error.
 */
int confine_self(const struct self_limits *limits, struct error *error);
