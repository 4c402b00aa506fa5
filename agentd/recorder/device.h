/* What a host lends to the recorder: its directory, its key, and who it is. */
#pragma once

#include "common/crypto/key.h"

/* Everything is borrowed, and must outlive the recorders that use it. */
struct recorder_device {
    const char *directory;
    const struct signer *signer;
    const char *id;
    const char *owner;   /* As enrolled; may be NULL. */
    const char *custody; /* "user" or "agent". */

    /* Takes each seal durably, at least once. May be NULL. */
    int (*ship)(void *context, const char *envelope, size_t length, struct error *error);
    void *context;
};
