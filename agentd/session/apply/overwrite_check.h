/* Whether a change would overwrite something of the developer's. It only reads. */
#pragma once

#include "agentd/session/apply/change.h"

/*
 * Fails, naming it, if anything that `changes` does not account for stands where they put a file.
 * Git would remove such things if they are ignored, or lie in a submodule.
 */
int overwrite_check(const char *root, const struct changes *changes, struct error *error);
