/*
 * A child of the host that does one narrow job for it, which the host's confinement would forbid.
 * It must be started before that confinement, and before any thread.
 */
#pragma once

#include "common/base/error.h"

/* Answers requests until the channel closes. */
typedef void side_function(int channel, const void *context);

/* Returns the channel to it. It keeps no other descriptor of ours but the standard streams. */
int side_process_start(const char *name, side_function *serve, const void *context,
                       struct error *error);
