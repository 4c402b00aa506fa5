/* What a session process that root started does about the user at the other end of its socket. */
#pragma once

#include "common/base/error.h"
#include "common/base/strings.h"

/* Takes on the uid and groups that the kernel recorded when they connected. It reads nothing. */
int caller_become(int channel, struct error *error);

/* Removes from the caller's environment whatever would steer the libraries in this process. */
void caller_restrict_environment(struct strings *environment);
