/* What a host may still do once it has its key. */
#pragma once

#include "common/base/error.h"

#include <sys/types.h>

/* Leaves it its state directory to write in. See confine_self for the rest. */
int host_confine(const char *directory, bool network, pid_t session, struct error *error);
