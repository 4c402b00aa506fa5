/* The layers of the sandbox, in the order in which they are applied. */
#pragma once

#include "common/base/error.h"

enum layer {
    LAYER_USER,
    LAYER_NETWORK,
    LAYER_UTS,
    LAYER_PID,
    LAYER_MOUNT,
    LAYER_IPC,
    LAYER_LIMITS,
    LAYER_CAPABILITIES,
    LAYER_LANDLOCK,
    LAYER_SECCOMP,
    LAYER_COUNT,
};

/* As logs, seals and JSON have it: "user_namespace". */
const char *layer_name(enum layer layer);

/* As people read it: "user namespace". */
const char *layer_title(enum layer layer);

/* Turns the recorded error into one that names the layer and the fix. Returns -1. */
int layer_failed(enum layer layer, struct error *error);

/* The layer that an error from layer_failed names, or LAYER_COUNT for any other error. */
enum layer layer_blamed(const struct error *error);
