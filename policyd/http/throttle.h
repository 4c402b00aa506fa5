/* A limit on each caller's rate, in constant memory. Any thread may use it. */
#pragma once

#include "common/base/memory.h"

#include <stdbool.h>
#include <stdint.h>

/* A caller that has been idle may make this many seconds' worth of requests at once. */
enum { THROTTLE_BURST_S = 10 };

NEVER_NULL struct throttle *throttle_create(int64_t per_second);
void throttle_release(struct throttle **throttle);

/* Counts a request. False, without counting it, if the caller is over the limit. */
bool throttle_admit(struct throttle *throttle, const char *kind, const char *name);
