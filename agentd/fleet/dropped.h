/* An invite that device management has left in a file, for an enrolment with nobody present. */
#pragma once

#include "common/base/error.h"

/* Makes the file standard input. Whoever can read it can pose as a managed device, so only root
 * may. */
int dropped_open(const char *path, struct error *error);

int dropped_remove(const char *path, struct error *error);
